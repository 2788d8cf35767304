//! Announcing, asking for and handing out profiles.

use pulse_core::Address;
use pulse_core::rooms::RoomEvent;
use pulse_core::rooms::io::{RoomCommand, RoomInput};
use pulse_core::rooms::rfc4::{Message, PacketError, ProfileResponse};
use serde_json::json;

use crate::harness::*;

fn profile(owner: Address, version: u32) -> ProfileResponse {
    let json = json!({ "userId": owner, "version": version, "name": "N" });
    ProfileResponse::new(json.to_string(), "https://content.test").unwrap()
}

fn announcement(version: u32) -> (Message, Vec<String>) {
    (Message::ProfileVersion(version), vec![])
}

#[test]
fn our_version_is_announced_on_joining_on_change_and_every_ten_seconds() {
    let mut client = Client::in_realm(LIVEKIT);
    let room = client.accept_join();
    assert_eq!(client.sent(room), [announcement(0)], "even before there is a profile");
    client.wait(1.0);
    for _ in 0..2 {
        client.act(|rooms, now| rooms.set_profile(now, 4, None)).unwrap();
        client.wait(1.0);
    }
    assert_eq!(client.sent(room), [announcement(4)]);
    client.wait(20.0);
    assert_eq!(client.sent(room), [announcement(4), announcement(4)]);
}

#[test]
fn every_newcomer_hears_our_version_and_a_crowd_costs_two_packets() {
    let (mut client, realm, _) = Client::in_both_rooms();
    for number in 1..=50 {
        client.meet(realm, Address::from_bytes([number; 20]));
    }
    assert_eq!(client.sent(realm), [announcement(0)]);
    client.wait(0.25);
    assert_eq!(client.sent(realm), [announcement(0)]);
    assert_eq!(client.commands, []);
}

#[test]
fn only_requests_for_our_own_profile_are_answered_to_the_askers_once_a_second() {
    let (mut client, realm, _) = Client::in_both_rooms();
    let me = client.me.address();
    client.act(|rooms, now| rooms.set_profile(now, 0, Some(profile(me, 0)))).unwrap();
    client.meet(realm, BOB);
    client.meet(realm, CAROL);
    client.wait(1.0);
    client.forget();
    let answer = |to: &[Address]| {
        (Message::ProfileResponse(profile(me, 0)), to.iter().map(Address::to_string).collect())
    };

    client.hear(realm, BOB, &Message::ProfileRequest { address: CAROL, version: 0 });
    assert_eq!(client.sent(realm), []);
    for asker in [BOB, CAROL, BOB, BOB] {
        client.hear(realm, asker, &Message::ProfileRequest { address: me, version: 0 });
    }
    assert_eq!(client.sent(realm), [answer(&[BOB])]);
    client.wait(1.0);
    assert_eq!(client.sent(realm), [answer(&[BOB, CAROL])]);
    assert_eq!(client.heard(), []);
}

/// Bob announces a version in both rooms; how many requests does that draw?
fn requests_after_announcing(
    client: &mut Client,
    rooms: [pulse_core::rooms::io::ConnectionId; 2],
    version: u32,
) -> usize {
    let request = (Message::ProfileRequest { address: BOB, version }, vec![BOB.to_string()]);
    let sent = rooms.into_iter().flat_map(|room| {
        client.hear(room, BOB, &Message::ProfileVersion(version));
        client.sent(room)
    });
    sent.filter(|sent| *sent == request).count()
}

#[test]
fn a_newer_version_is_asked_for_once_and_delivered_once() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    assert_eq!(requests_after_announcing(&mut client, [realm, scene], 2), 1);
    client.forget();
    for (room, version) in [(realm, 2), (scene, 2), (realm, 1)] {
        client.hear(room, BOB, &Message::ProfileResponse(profile(BOB, version)));
    }
    assert_eq!(client.heard(), [(BOB, Message::ProfileResponse(profile(BOB, 2)))]);
    assert_eq!(requests_after_announcing(&mut client, [realm, scene], 2), 0);
    assert_eq!(requests_after_announcing(&mut client, [realm, scene], 3), 1);

    client.act(|rooms, now| rooms.request_profile(now, BOB, 2)).unwrap();
    client.forget();
    client.hear(realm, BOB, &Message::ProfileResponse(profile(BOB, 2)));
    assert_eq!(client.heard().len(), 1, "one that the application asked for comes again");
}

#[test]
fn a_peer_who_never_answers_is_asked_three_times() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    client.meet(realm, BOB);
    let counts = [7, 7, 7, 7, 7, 8].map(|version| {
        client.wait(10.0);
        requests_after_announcing(&mut client, [realm, scene], version)
    });
    assert_eq!(counts, [1, 1, 1, 0, 0, 1]);
}

#[test]
fn nobody_can_describe_a_third_party() {
    let (mut client, realm, _) = Client::in_both_rooms();
    client.hear(realm, BOB, &Message::ProfileResponse(profile(CAROL, 9)));
    assert_eq!((client.heard(), client.rooms.status().room_counters.untrusted), (vec![], 1));
}

#[test]
fn a_profile_that_cannot_travel_is_refused_when_it_is_set() {
    for text in ["", "[1,null,null]", r#"{"version":-1}"#] {
        assert_eq!(ProfileResponse::new(text, ""), Err(PacketError::BadField("profile")));
    }
    let huge = ProfileResponse::new(json!({ "about": "x".repeat(60_000) }).to_string(), "").ok();
    let outcome = Client::new().act(|rooms, now| rooms.set_profile(now, 1, huge));
    assert!(matches!(outcome, Err(PacketError::TooLarge { what: "packet", .. })));
}

#[test]
fn metadata_goes_to_each_room_once_and_a_peers_is_passed_on() {
    let mut client = Client::in_realm(LIVEKIT);
    client.act(|rooms, now| rooms.set_metadata(now, "{}"));
    let room = client.accept_join();
    client
        .input(room, RoomInput::Participant { identity: BOB.to_string(), metadata: "his".into() });
    let set = (room, RoomCommand::SetMetadata("{}".into()));
    assert_eq!(client.commands.iter().filter(|command| **command == set).count(), 1);
    assert!(
        matches!(client.events.pop(), Some(RoomEvent::PeerMetadata { peer: BOB, metadata, .. }) if metadata == "his")
    );
}
