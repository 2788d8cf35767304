//! Data, the roster and metadata.

use comms_livekit::ConnectionMode;
use pulse_core::link::Delivery::{Reliable, Unreliable};
use pulse_core::rooms::io::{RoomCommand, RoomInput};
use pulse_core::text::Secret;
use serde_json::json;

use super::member::{Member, in_both_modes};
use super::server::{ROOM, Server, token};
use crate::support::{ID, start};

#[test]
#[ignore = "run by cargo xtask interop"]
fn data_of_both_kinds_reaches_its_recipients_and_nobody_else() {
    in_both_modes(|server, mode| {
        let [mut ann, mut bob, mut cy] =
            ["ann", "bob", "cy"].map(|id| Member::join(server, mode, id));
        for delivery in [Reliable, Unreliable] {
            ann.send(delivery, &["bob"], "for bob");
            assert_eq!(bob.data_from("ann"), "for bob");
            ann.send(delivery, &[], "for all");
            assert_eq!(bob.data_from("ann"), "for all");
            assert_eq!(cy.data_from("ann"), "for all");
            cy.send(delivery, &["ann", "nobody"], "no echo came first");
            assert_eq!(ann.data_from("cy"), "no echo came first");
        }
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn a_burst_far_beyond_the_send_buffer_arrives_whole_and_in_order() {
    in_both_modes(|server, mode| {
        let [mut ann, mut bob] = ["ann", "bob"].map(|id| Member::join(server, mode, id));
        let size = |n: usize| if n.is_multiple_of(50) { 63_980 } else { n % 700 };
        let packets = || (0..1000).map(|n| vec![n as u8; size(n)]);
        packets().for_each(|packet| ann.send(Reliable, &[], packet));
        for (n, packet) in packets().enumerate() {
            assert!(bob.data_from("ann") == packet, "packet {n}");
        }
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn an_oversize_packet_is_counted_if_unreliable_and_reported_if_reliable() {
    let server = Server::start();
    let [mut ann, mut bob] =
        ["ann", "bob"].map(|id| Member::join(&server, ConnectionMode::Single, id));
    ann.send(Unreliable, &[], vec![0; 64_001]);
    ann.send(Reliable, &[], "still here");
    assert_eq!(bob.data_from("ann"), "still here");
    assert_eq!(ann.driver.dropped_packets(), 1);

    ann.send(Reliable, &[], vec![0; 64_001]);
    assert!(ann.failure().contains("over LiveKit's 64000"));
    bob.expect(&RoomInput::ParticipantLeft("ann".into()));
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn an_application_that_stops_reading_is_told_and_loses_nothing_before_that() {
    let server = Server::start();
    let [mut ann, mut bob, mut cy] =
        ["ann", "bob", "cy"].map(|id| Member::join(&server, ConnectionMode::Single, id));
    for n in 0..80 {
        ann.send(Reliable, &[], vec![n; 60_000]);
        cy.data_from("ann");
    }
    cy.expect(&RoomInput::ParticipantLeft("bob".into()));
    assert!(bob.failure().contains("call poll_input more often"));
    for n in 0..69 {
        assert_eq!(bob.data_from("ann")[0], n);
    }
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn the_roster_and_both_kinds_of_metadata_follow_the_room() {
    in_both_modes(|server, mode| {
        let mut ann = Member::join(server, mode, "ann");
        server.admin("UpdateRoomMetadata", &json!({ "room": ROOM, "metadata": "{\"a\":1}" }));
        ann.expect(&RoomInput::RoomMetadata("{\"a\":1}".into()));

        let mut bob = Member::knock(server, mode, &token("bob", 600));
        bob.driver.handle_command(ID, RoomCommand::SetMetadata("set while joining".into()));
        bob.expect(&RoomInput::RoomMetadata("{\"a\":1}".into()));
        bob.expect_present("ann", "");
        ann.expect_present("bob", "set while joining");
        bob.driver.handle_command(ID, RoomCommand::SetMetadata("changed".into()));
        ann.expect_present("bob", "changed");
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn fifty_clients_on_one_thread_all_hear_each_other() {
    let server = Server::start();
    let knock = |n| Member::knock(&server, ConnectionMode::Single, &token(&format!("bot{n}"), 600));
    let mut bots: Vec<Member> = (0..50).map(knock).collect();
    bots.iter_mut().for_each(|bot| bot.expect(&RoomInput::Opened));
    bots.iter_mut().for_each(|bot| bot.send(Reliable, &[], "hello"));
    for (me, bot) in bots.iter_mut().enumerate() {
        for other in (0..50).filter(|&other| other != me) {
            bot.expect(&RoomInput::Data { sender: format!("bot{other}"), bytes: "hello".into() });
        }
    }
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn unreliable_data_is_told_apart_only_where_that_was_asked_for() {
    let server = Server::start();
    let [mut ann, mut bob, mut cy] =
        ["ann", "bob", "cy"].map(|id| Member::join(&server, ConnectionMode::Single, id));
    bob.driver.handle_command(ID, RoomCommand::ReportDelivery);
    bob.send(Reliable, &["ann"], "asked");
    ann.data_from("bob");
    ann.send(Unreliable, &[], "lossy");
    assert_eq!(cy.data_from("ann"), "lossy");
    bob.expect(&RoomInput::UnreliableData { sender: "ann".into(), bytes: "lossy".into() });
    ann.send(Reliable, &[], "sure");
    assert_eq!(bob.data_from("ann"), "sure");
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn a_topic_room_carries_topics_and_its_roster() {
    let server = Server::start();
    let [mut ann, mut bob] = ["ann", "bob"].map(|identity| {
        let (url, token) = (format!("ws://{}", server.address), Secret::new(token(identity, 600)));
        let mut member = Member::from(start(RoomCommand::JoinTopicRoom { url, token }));
        member.expect(&RoomInput::Opened);
        member
    });
    bob.expect_present("ann", "");
    for (topic, recipient) in [("for another", "cy"), ("community:1", "bob"), ("", "bob")] {
        let (topic, recipients) = (topic.into(), vec![recipient.into()]);
        let data = RoomCommand::SendTopicData { topic, recipients, bytes: "hi".into() };
        ann.driver.handle_command(ID, data);
    }
    drop(ann);
    for expected in ["community:1", ""] {
        let data =
            bob.take(|input| matches!(input, RoomInput::TopicData { .. }).then(|| input.clone()));
        let (sender, topic) = ("ann".into(), expected.into());
        assert_eq!(data, RoomInput::TopicData { sender, topic, bytes: "hi".into() });
    }
    bob.expect(&RoomInput::ParticipantLeft("ann".into()));
}
