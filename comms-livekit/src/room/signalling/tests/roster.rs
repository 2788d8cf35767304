//! Who is in the room, and their data.

use super::super::roster::{MAX_CROWD, MAX_METADATA_BYTES, MAX_PARTICIPANTS};
use super::*;

#[test]
fn nothing_is_reported_until_the_room_is_open_and_then_nothing_is_missing() {
    let mut story = Checked::new(config());
    story.join(&[info("ann", "PA_1", 1, "a"), info("bob", "PA_2", 1, "")]);
    story.hear(Response::RefreshToken("second".into()));
    story.update(gone("bob", "PA_2"));
    story.data(Reliable, "ann", "PA_1");
    assert_eq!(story.reports(), []);

    story.connect("a", &[]);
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
    let mut story = Checked::open_with(&[info("ann", "PA_1", 5, "a")]);
    story.update(info("me", "PA_me", 9, "mine"));
    story.update(info("ann", "PA_1", 4, "stale"));
    story.update(info("ann", "PA_1", 6, "a"));
    story.update(info("ann", "PA_1", 7, "b"));
    story.update(info("ann", "PA_1", 8, &"x".repeat(MAX_METADATA_BYTES + 1)));
    assert_eq!(story.reports(), [present("ann", "b"), present("ann", "")]);
}

#[test]
fn news_of_an_old_session_does_not_touch_the_new_one() {
    let mut story = Checked::open_with(&[info("ann", "PA_1", 5, "")]);
    story.update(info("ann", "PA_2", 0, ""));
    story.update(info("ann", "PA_1", 6, "old"));
    story.update(gone("ann", "PA_1"));
    assert_eq!(story.reports(), [left("ann"), present("ann", "")]);
}

#[test]
fn a_sender_who_was_never_listed_still_joins_and_leaves() {
    let mut story = Checked::open_with(&[]);
    story.data(Unreliable, "ann", "PA_1");
    story.update(gone("ann", "PA_1"));
    assert_eq!(story.reports(), [present("ann", ""), hi("ann"), left("ann")]);
}

#[test]
fn data_that_trails_a_leave_is_not_lost_and_leaves_no_ghost() {
    let mut story = Checked::open_with(&[info("ann", "PA_1", 1, "")]);
    story.update(gone("ann", "PA_1"));
    story.data(Unreliable, "ann", "PA_1");
    story.data(Reliable, "ann", "PA_1");
    assert_eq!(story.reports(), [left("ann"), hi("ann"), left("ann")]);
}

#[test]
#[expect(deprecated)]
fn the_sender_is_the_stamped_one_and_data_without_one_is_skipped() {
    let mut story = Checked::open_with(&[info("ann", "PA_1", 1, ""), info("bob", "PA_2", 1, "")]);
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
        story.act(|machine, now| machine.handle_data(now, Reliable, packet.encode_to_vec()));
    }
    story.data(Reliable, "", "");
    story.act(|machine, now| machine.handle_data(now, Reliable, vec![0xff; 9]));
    assert_eq!(story.reports(), [hi("ann"), hi("bob")]);
}

#[test]
fn the_roster_and_early_data_are_bounded() {
    let mut story = Checked::open_with(&[]);
    let refused = (0..).position(|n| {
        story.update(info(&format!("p{n}"), "PA", 0, ""));
        story.end.is_some()
    });
    assert_eq!(refused, Some(MAX_PARTICIPANTS));

    let mut story = Checked::new(config());
    story.join(&[]);
    let refused = (0..100).position(|_| {
        story.act(|machine, now| machine.handle_data(now, Reliable, vec![0; 60_000]));
        story.end.is_some()
    });
    assert_eq!(refused, Some(17));
}

#[test]
fn a_full_crowd_leaves_people_out_of_the_roster_but_delivers_their_data() {
    let mut story = Checked::new(Config { is_crowd: true, ..config() });
    let crowd: Vec<_> = (0..=MAX_CROWD).map(|n| info(&n.to_string(), "PA", 0, "")).collect();
    story.join(&crowd);
    story.connect("a", &[]);
    assert_eq!(story.members.len(), MAX_CROWD);
    story.outputs.clear();
    story.data(Reliable, "ann", "PA_1");
    assert_eq!(story.reports(), [hi("ann")]);
}
