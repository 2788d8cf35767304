//! Packets as bytes.

use pulse_core::Bytes;
use pulse_core::link::Delivery;
use pulse_core::rooms::io::{RoomCommand, RoomInput};
use pulse_core::rooms::rfc4::{Message, Recipients, Sender};
use pulse_core::rooms::{PacketFilter, RawPacket, RoomEvent, RoomKind, SendError};
use pulse_proto::rfc5::{WsPacket, WsPeerUpdate, ws_packet};

use crate::harness::*;

/// A packet whose one field, number 99, no version of rfc4 has.
const UNKNOWN: Bytes = Bytes::from_static(b"\x9a\x06\x02hi");

fn packets(client: &mut Client) -> Vec<RawPacket> {
    client.take(|event| if let RoomEvent::Packet(packet) = event { Some(packet) } else { None })
}

#[test]
fn the_filter_chooses_which_packets_are_reported() {
    let known = Message::ProfileVersion(1).encode().unwrap();
    for (filter, expected) in [
        (PacketFilter::None, vec![]),
        (PacketFilter::Unhandled, vec![UNKNOWN]),
        (PacketFilter::All, vec![known.clone(), UNKNOWN]),
    ] {
        let (mut client, realm, _) = Client::in_both_rooms();
        client.act(|rooms, now| rooms.set_packet_filter(now, filter));
        client.hear_bytes(realm, BOB, known.clone());
        client.hear_bytes(realm, BOB, UNKNOWN);
        assert!(client.events.iter().any(|event| matches!(event, RoomEvent::Message { .. })));
        assert_eq!(
            Vec::from_iter(packets(&mut client).iter().map(|it| it.bytes().clone())),
            expected
        );
    }
}

#[test]
fn a_packet_tells_its_room_sender_and_reliability() {
    let (mut client, realm, scene) = Client::in_both_rooms();
    client.act(|rooms, now| rooms.set_packet_filter(now, PacketFilter::Unhandled));
    assert!(
        [realm, scene]
            .iter()
            .all(|&id| client.commands.contains(&(id, RoomCommand::ReportDelivery)))
    );
    client.input(realm, RoomInput::UnreliableData { sender: BOB.to_string(), bytes: UNKNOWN });
    client.hear_bytes(scene, "cast-bot", UNKNOWN);
    let [first, second] = &packets(&mut client)[..] else { panic!("two packets") };
    let player = first.sender().and_then(Sender::player);
    assert_eq!(
        (first.room(), player, first.delivery()),
        (RoomKind::Realm, Some(BOB), Delivery::Unreliable)
    );
    assert_eq!(
        (second.room(), second.identity(), second.delivery()),
        (RoomKind::Scene, "cast-bot", Delivery::Reliable)
    );
    assert_eq!(second.sender(), None);
}

#[test]
fn a_packet_leaves_as_it_is_through_the_chosen_room() {
    let (mut client, _, scene) = Client::in_both_rooms();
    client.meet(scene, BOB);
    client.forget();
    let mut send = |bytes| {
        let (through, to) = ([RoomKind::Scene], Recipients::only([BOB]));
        client.act(|rooms, now| rooms.send_packet(now, &through, Delivery::Unreliable, &to, bytes))
    };
    assert!(matches!(send(Bytes::from_static(b"\xff")), Err(SendError::Packet(_))));
    assert!(matches!(send(vec![0; 1 << 20].into()), Err(SendError::Packet(_))));
    send(UNKNOWN).unwrap();
    let (delivery, recipients) = (Delivery::Unreliable, vec![BOB.to_string()]);
    assert_eq!(
        client.commands,
        [(scene, RoomCommand::SendData { delivery, recipients, bytes: UNKNOWN })]
    );
}

#[test]
fn a_ws_room_carries_a_packet_and_its_reliability_both_ways() {
    let mut client = Client::in_realm(WS_ROOM);
    let socket = client.greet_ws_room(&[(1, BOB)]);
    client.wait(1.0);
    client.forget();
    client.act(|rooms, now| {
        rooms.set_packet_filter(now, PacketFilter::Unhandled);
        rooms
            .send_packet(now, RoomKind::ALL, Delivery::Unreliable, &Recipients::default(), UNKNOWN)
            .unwrap();
    });
    let Some(ws_packet::Message::PeerUpdateMessage(sent)) =
        client.frames::<WsPacket>(socket).remove(0).message
    else {
        panic!("an update")
    };
    client.ws_says(
        socket,
        ws_packet::Message::PeerUpdateMessage(WsPeerUpdate { from_alias: 1, ..sent }),
    );
    let heard = packets(&mut client).remove(0);
    assert_eq!((heard.bytes(), heard.delivery()), (&UNKNOWN, Delivery::Unreliable));
}
