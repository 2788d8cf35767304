//! Pings, leaves, resuming, rejoining and regions.

use super::super::io::Fault;
use super::*;

/// The server takes the session back, and lists who is there.
fn resume(story: &mut Checked, last_message_seq: u32, participants: &[ParticipantInfo]) {
    assert_eq!(story.dial().resume.unwrap().0, "PA_me");
    story.open_socket();
    let response = proto::ReconnectResponse { last_message_seq, ..Default::default() };
    story.hear(Response::Reconnect(response));
    story.hear(Response::Update(proto::ParticipantUpdate { participants: participants.to_vec() }));
}

#[test]
fn pings_go_out_and_fifteen_seconds_of_silence_lose_the_socket() {
    let mut story = Checked::open_with(&[]);
    let (mut pinged_at, mut second) = (Vec::new(), 0);
    while story.reports().is_empty() {
        second += 1;
        story.wait(Duration::from_secs(1));
        pinged_at.extend(story.take(|output| matches!(output, Output::Send(_)).then_some(second)));
        if second == 10 {
            story.hear(Response::PongResp(proto::Pong::default()));
        }
    }
    assert_eq!((pinged_at, second), (vec![5, 10, 15, 20], 25));
}

#[test]
fn a_leave_is_final_unless_it_asks_us_back() {
    for (reason, meaning) in [
        (2, LeaveReason::DuplicateIdentity),
        (3, LeaveReason::ServerShutdown),
        (4, LeaveReason::Removed),
        (5, LeaveReason::RoomClosed),
        (10, LeaveReason::RoomClosed),
        (999, LeaveReason::Other(999)),
    ] {
        let mut story = Checked::open_with(&[]);
        story.hear(Response::Leave(proto::LeaveRequest { reason, ..Default::default() }));
        assert_eq!(story.end, Some(End::Left(meaning)));
    }
    for action in [Action::Resume, Action::Reconnect] {
        let mut story = Checked::open_with(&[]);
        story.hear(leave(action, &[]));
        story.wait(Duration::ZERO);
        assert_eq!(story.socket, Socket::Opening);
        assert_eq!(story.dial().resume.is_some(), action == Action::Resume);
    }
}

#[test]
fn a_resume_keeps_the_connections_and_reports_who_came_and_went() {
    let [ann, bob] = [info("ann", "PA_1", 1, ""), info("bob", "PA_2", 1, "")];
    let mut story = Checked::open_with(&[ann.clone(), bob]);
    story.lose_socket(None);
    story.data(Reliable, "ann", "PA_1");
    resume(&mut story, 0, &[ann, info("cy", "PA_3", 1, "")]);
    assert!(matches!(story.requests()[..], [Request::SyncState(_), Request::Offer(_)]));
    story.connect("a", &[]);
    let expected =
        [RoomInput::Reconnecting, hi("ann"), present("cy", ""), RoomInput::Opened, left("bob")];
    assert_eq!(story.reports(), expected);
    let is_loss = |output: &Output| matches!(output, Output::DropPeers | Output::Resend { .. });
    assert!(!story.outputs.iter().any(is_loss));
}

#[test]
fn a_migration_repeats_what_the_new_node_lacks_and_delivers_nothing_twice() {
    let ann = [info("ann", "PA_1", 1, "")];
    let mut story = Checked::open_with(&ann);
    story.numbered_data(Reliable, "ann", "PA_1", 7);
    story.hear(leave(Action::Resume, &[]));
    resume(&mut story, 41, &ann);
    let Request::SyncState(state) = &story.requests()[0] else { panic!() };
    assert_eq!(state.datachannel_receive_states[0].last_seq, 7);
    story.connect("b", &[]);
    assert!(story.outputs.contains(&Output::Resend { after: 41 }));
    story.outputs.clear();
    [7, 8].into_iter().for_each(|number| story.numbered_data(Reliable, "ann", "PA_1", number));
    assert_eq!(story.reports(), [hi("ann")]);
}

#[test]
fn a_rejoin_reports_only_the_difference_and_restores_our_metadata() {
    let mut story = Checked::open_with(&[info("ann", "PA_1", 1, ""), info("bob", "PA_2", 1, "")]);
    story.act(|machine, _| machine.set_metadata("mine".into()));
    story.hear(Response::RefreshToken("second".into()));
    story.outputs.clear();

    story.hear(leave(Action::Reconnect, &[]));
    story.dial();
    story.join(&[info("eve", "PA_9", 1, "")]);
    story.lose_socket(None);
    assert_eq!(story.reports(), [RoomInput::Reconnecting]);
    assert_eq!(story.dial().token.expose(), "second");

    story.outputs.clear();
    story.join(&[info("ann", "PA_3", 1, ""), info("cy", "PA_4", 1, "")]);
    let update = proto::UpdateParticipantMetadata { metadata: "mine".into(), ..Default::default() };
    assert!(story.requests().contains(&Request::UpdateMetadata(update)));
    story.connect("b", &[]);
    assert_eq!(story.reports(), [RoomInput::Opened, left("bob"), present("cy", "")]);
}

#[test]
fn regions_are_tried_in_turn_and_none_gets_the_token_without_tls() {
    let [near, far] = ["wss://near.test", "https://far.test"];
    for (action, first) in
        [(Action::Reconnect, [near, far, HOME]), (Action::Resume, [HOME, near, far])]
    {
        let mut story = Checked::open_with(&[]);
        story.hear(leave(action, &["ws://plain.test", near, near, far]));
        let mut tried = Vec::new();
        while story.end.is_none() {
            tried.push(story.dial().url);
            story.lose_socket(None);
        }
        assert_eq!(tried, first.into_iter().cycle().take(10).collect::<Vec<_>>());
    }
}

#[test]
fn only_the_applications_own_server_can_refuse_the_token_for_good() {
    let mut story = Checked::open_with(&[]);
    story.hear(leave(Action::Reconnect, &["wss://near.test"]));
    for end in [None, Some(End::Left(LeaveReason::Unauthorized))] {
        story.dial();
        story.lose_socket(Some(401));
        assert_eq!(story.end, end);
    }
}

#[test]
fn a_session_that_was_replaced_does_not_come_back_to_evict_the_newcomer() {
    let evicted = Some(End::Left(LeaveReason::DuplicateIdentity));
    let mut story = Checked::open_with(&[]);
    let fault = Fault::Closed("closed".into());
    story.act(|machine, now| machine.handle_peer_fault(now, proto::SignalTarget::Publisher, fault));
    story.wait(Duration::from_millis(100));
    story.hear(Response::Leave(proto::LeaveRequest { reason: 2, ..Default::default() }));
    assert_eq!((story.reports(), &story.end), (vec![], &evicted));

    let mut story = Checked::open_with(&[]);
    story.lose_socket(None);
    resume(&mut story, 0, &[info("me", "PA_newer", 0, "")]);
    assert_eq!(story.end, evicted);
    assert!(!story.requests().iter().any(|request| matches!(request, Request::Leave(_))));
}
