use livekit_protocol::participant_info::State;
use pulse_core::rooms::io::LeaveReason;

use super::super::roster::{MAX_METADATA_BYTES, MAX_PARTICIPANTS};
use super::*;

/// Plays the server to one machine, on a virtual clock.
struct Story {
    machine: Signalling,
    now: Instant,
}

impl Story {
    fn new() -> Self {
        Self { machine: Signalling::new(Secret::new("first")), now: Instant::now() }
    }

    /// In an open room with these others, and nothing left to report.
    fn open_with(others: &[proto::ParticipantInfo]) -> Self {
        let mut story = Self::new();
        story.join(others);
        story.machine.handle_open().unwrap();
        story.outputs();
        story
    }

    fn hear(&mut self, message: Response) -> Result<(), End> {
        let encoded = proto::SignalResponse { message: Some(message) }.encode_to_vec();
        self.machine.handle_signal(self.now, &encoded)
    }

    fn join(&mut self, others: &[proto::ParticipantInfo]) {
        let join = proto::JoinResponse {
            participant: Some(info("me", "PA_me", 0, "")),
            other_participants: others.to_vec(),
            room: Some(proto::Room { metadata: "{}".into(), ..Default::default() }),
            ..Default::default()
        };
        self.hear(Response::Join(join)).unwrap();
    }

    fn update(&mut self, participant: proto::ParticipantInfo) -> Result<(), End> {
        self.hear(Response::Update(proto::ParticipantUpdate { participants: vec![participant] }))
    }

    fn data(&mut self, delivery: Delivery, identity: &str, sid: &str) -> Result<(), End> {
        let user = proto::UserPacket { payload: b"hi".to_vec(), ..Default::default() };
        let packet = proto::DataPacket {
            participant_identity: identity.into(),
            participant_sid: sid.into(),
            value: Some(data_packet::Value::User(user)),
            ..Default::default()
        };
        self.machine.handle_data(delivery, packet.encode_to_vec())
    }

    fn outputs(&mut self) -> Vec<Output> {
        std::iter::from_fn(|| self.machine.poll_output()).collect()
    }

    fn reports(&mut self) -> Vec<RoomInput> {
        let only_reports = |output| match output {
            Output::Report(_, input) => Some(input),
            _ => None,
        };
        self.outputs().into_iter().filter_map(only_reports).collect()
    }
}

fn info(identity: &str, sid: &str, version: u32, metadata: &str) -> proto::ParticipantInfo {
    let (identity, sid, metadata) = (identity.into(), sid.into(), metadata.into());
    proto::ParticipantInfo { identity, sid, version, metadata, ..Default::default() }
}

fn gone(identity: &str, sid: &str) -> proto::ParticipantInfo {
    proto::ParticipantInfo { state: State::Disconnected.into(), ..info(identity, sid, 0, "") }
}

fn present(identity: &str, metadata: &str) -> RoomInput {
    RoomInput::Participant { identity: identity.into(), metadata: metadata.into() }
}

fn left(identity: &str) -> RoomInput {
    RoomInput::ParticipantLeft(identity.into())
}

fn hi(sender: &str) -> RoomInput {
    RoomInput::Data { sender: sender.into(), bytes: "hi".into() }
}

#[test]
fn the_socket_lies_under_the_servers_own_path_and_query() {
    assert_eq!(
        resource("/lk/", Some("region=eu"), ConnectionMode::SubscriberPrimary),
        "/lk/rtc?protocol=16&auto_subscribe=0&region=eu"
    );
    assert_eq!(resource("/", None, ConnectionMode::Single), "/rtc/v1?join_request=EgYKAhgQEgA=");
}

#[test]
fn nothing_is_reported_until_the_room_is_open_and_then_nothing_is_missing() {
    let mut story = Story::new();
    story.join(&[info("ann", "PA_1", 1, "a"), info("bob", "PA_2", 1, "")]);
    story.hear(Response::RefreshToken("second".into())).unwrap();
    story.update(gone("bob", "PA_2")).unwrap();
    story.data(Delivery::Reliable, "ann", "PA_1").unwrap();
    assert_eq!(story.outputs(), [Output::Publish { alone: true }]);

    story.machine.handle_open().unwrap();
    let expected = [
        RoomInput::Opened,
        RoomInput::RoomMetadata("{}".into()),
        RoomInput::TokenRefreshed(Secret::new("second")),
        present("ann", "a"),
        hi("ann"),
    ];
    assert_eq!(story.reports(), expected);
}

#[test]
fn only_newer_changes_to_other_participants_are_reported() {
    let mut story = Story::open_with(&[info("ann", "PA_1", 5, "a")]);
    story.update(info("me", "PA_me", 9, "mine")).unwrap();
    story.update(info("ann", "PA_1", 4, "stale")).unwrap();
    story.update(info("ann", "PA_1", 6, "a")).unwrap();
    story.update(info("ann", "PA_1", 7, "b")).unwrap();
    story.update(info("ann", "PA_1", 8, &"x".repeat(MAX_METADATA_BYTES + 1))).unwrap();
    assert_eq!(story.reports(), [present("ann", "b"), present("ann", "")]);
}

#[test]
fn news_of_an_old_session_does_not_touch_the_new_one() {
    let mut story = Story::open_with(&[info("ann", "PA_1", 5, "")]);
    story.update(info("ann", "PA_2", 0, "")).unwrap();
    story.update(info("ann", "PA_1", 6, "old")).unwrap();
    story.update(gone("ann", "PA_1")).unwrap();
    assert_eq!(story.reports(), [left("ann"), present("ann", "")]);
}

#[test]
fn a_sender_who_was_never_listed_still_joins_and_leaves() {
    let mut story = Story::open_with(&[]);
    story.data(Delivery::Unreliable, "ann", "PA_1").unwrap();
    story.update(gone("ann", "PA_1")).unwrap();
    assert_eq!(story.reports(), [present("ann", ""), hi("ann"), left("ann")]);
}

#[test]
fn data_that_trails_a_leave_is_not_lost_and_leaves_no_ghost() {
    let mut story = Story::open_with(&[info("ann", "PA_1", 1, "")]);
    story.update(gone("ann", "PA_1")).unwrap();
    story.data(Delivery::Unreliable, "ann", "PA_1").unwrap();
    story.data(Delivery::Reliable, "ann", "PA_1").unwrap();
    assert_eq!(story.reports(), [left("ann"), hi("ann"), left("ann")]);
}

#[test]
#[expect(deprecated)]
fn the_sender_is_the_stamped_one_and_data_without_one_is_skipped() {
    let mut story = Story::open_with(&[info("ann", "PA_1", 1, ""), info("bob", "PA_2", 1, "")]);
    for stamped in ["ann", ""] {
        let user = proto::UserPacket {
            participant_identity: "bob".into(),
            participant_sid: "PA_2".into(),
            payload: b"hi".to_vec(),
            ..Default::default()
        };
        let value = Some(data_packet::Value::User(user));
        let packet =
            proto::DataPacket { participant_identity: stamped.into(), value, ..Default::default() };
        story.machine.handle_data(Delivery::Reliable, packet.encode_to_vec()).unwrap();
    }
    story.data(Delivery::Reliable, "", "").unwrap();
    story.machine.handle_data(Delivery::Reliable, vec![0xff; 9]).unwrap();
    assert_eq!(story.reports(), [hi("ann"), hi("bob")]);
}

#[test]
fn a_rejoin_reports_only_the_difference_and_restores_our_metadata() {
    let mut story = Story::open_with(&[info("ann", "PA_1", 1, ""), info("bob", "PA_2", 1, "")]);
    story.machine.set_metadata("mine".into());
    story.hear(Response::RefreshToken("second".into())).unwrap();
    story.outputs();

    story.machine.handle_lost();
    story.join(&[info("eve", "PA_9", 1, "")]);
    story.machine.handle_lost();
    assert_eq!(story.reports(), [RoomInput::Reconnecting]);
    assert_eq!(story.machine.token().expose(), "second");

    story.join(&[info("ann", "PA_3", 1, ""), info("cy", "PA_4", 1, "")]);
    let update = proto::UpdateParticipantMetadata { metadata: "mine".into(), ..Default::default() };
    assert!(story.outputs().contains(&Output::Request(Box::new(Request::UpdateMetadata(update)))));
    story.machine.handle_open().unwrap();
    assert_eq!(story.reports(), [RoomInput::Opened, left("bob"), present("cy", "")]);
}

#[test]
fn pings_go_out_and_fifteen_seconds_of_silence_lose_the_connection() {
    let mut story = Story::open_with(&[]);
    let start = story.now;
    let mut pinged_at = Vec::new();
    let end = loop {
        story.now = story.machine.poll_timeout().unwrap();
        if let Err(end) = story.machine.handle_timeout(story.now) {
            break end;
        }
        pinged_at.extend(story.outputs().iter().map(|_| (story.now - start).as_secs()));
        if pinged_at.len() <= 2 {
            story.hear(Response::PongResp(proto::Pong::default())).unwrap();
        }
    };
    assert_eq!((pinged_at, (story.now - start).as_secs()), (vec![5, 10, 15, 20], 25));
    assert!(matches!(end, End::Lost(_)));
}

#[test]
fn a_leave_is_final_unless_it_asks_us_back() {
    let end = |reason, action: leave_request::Action| {
        let leave = proto::LeaveRequest { reason, action: action.into(), ..Default::default() };
        Story::open_with(&[]).hear(Response::Leave(leave)).unwrap_err()
    };
    for (number, reason) in [
        (2, LeaveReason::DuplicateIdentity),
        (3, LeaveReason::ServerShutdown),
        (4, LeaveReason::Removed),
        (5, LeaveReason::RoomClosed),
        (10, LeaveReason::RoomClosed),
        (999, LeaveReason::Other(999)),
    ] {
        assert_eq!(end(number, leave_request::Action::Disconnect), End::Left(reason));
    }
    assert!(matches!(end(8, leave_request::Action::Resume), End::Lost(_)));
    assert!(matches!(end(6, leave_request::Action::Reconnect), End::Lost(_)));
}

#[test]
fn the_roster_and_early_data_are_bounded() {
    let mut story = Story::open_with(&[]);
    let refused = (0..).position(|n| story.update(info(&format!("p{n}"), "PA", 0, "")).is_err());
    assert_eq!(refused, Some(MAX_PARTICIPANTS));

    let mut story = Story::new();
    story.join(&[]);
    let mut flood =
        (0..100).map(|_| story.machine.handle_data(Delivery::Reliable, vec![0; 60_000]));
    assert_eq!(flood.position(|outcome| outcome.is_err()), Some(17));
}

#[test]
fn damaged_messages_are_refused_or_skipped_without_a_panic() {
    let join = proto::JoinResponse {
        other_participants: vec![info("ann", "PA_1", 1, "a")],
        ping_interval: -1,
        ping_timeout: i32::MAX,
        ..Default::default()
    };
    let sound = proto::SignalResponse { message: Some(Response::Join(join)) }.encode_to_vec();
    let mut refused = 0;
    for (index, byte) in (0..sound.len()).flat_map(|i| (0..=255).map(move |byte| (i, byte))) {
        let mut damaged = sound.clone();
        damaged[index] = byte;
        let Story { mut machine, now } = Story::new();
        refused += usize::from(machine.handle_signal(now, &damaged).is_err());
        assert!(machine.poll_timeout().is_none_or(|deadline| deadline > now));
    }
    assert!(refused > 0);
}
