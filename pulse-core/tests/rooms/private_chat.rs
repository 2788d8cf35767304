//! Private and community chat, against a scripted gatekeeper, room and message router.

use prost::Message as _;
use pulse_core::rooms::io::{ConnectionId, LeaveReason, RoomCommand, RoomInput};
use pulse_core::rooms::rfc4::{ChatReaction, Message};
use pulse_core::rooms::{Channel, ChatPrivacy, Realm, RoomEvent, RoomKind, RoomState, SendError};
use pulse_core::{Address, Bytes};
use pulse_proto::rfc4 as wire;
use serde_json::json;

use crate::harness::*;

const ROUTER: &str = "message-router-prd-0";

fn wanting_chat() -> Client {
    let (mut client, ..) = Client::in_both_rooms();
    client.act(|rooms, now| rooms.set_private_chat(now, true));
    client
}

fn admit(client: &mut Client) -> ConnectionId {
    let login = client.answer(200, json!({ "adapter": LIVEKIT }));
    assert_eq!(login.url, "https://gate.test/private-messages/token");
    assert_eq!(login.metadata()["signer"], "dcl:explorer");
    let (id, join) = client.commands.pop().unwrap();
    assert!(matches!(join, RoomCommand::JoinTopicRoom { .. }));
    client.input(id, RoomInput::Opened);
    id
}

fn in_chat() -> (Client, ConnectionId) {
    let mut client = wanting_chat();
    let room = admit(&mut client);
    client.meet(room, BOB);
    client.meet(room, ROUTER);
    client.forget();
    (client, room)
}

/// A line as another client writes it, or as the router passes it on.
fn line(text: &str, forwarded_from: Option<Address>) -> Bytes {
    let forwarded_from = forwarded_from.map(|author| author.to_string());
    let chat = wire::Chat { message: text.into(), timestamp: 46_000.5, forwarded_from };
    let message = Some(wire::packet::Message::Chat(chat));
    wire::Packet { message, protocol_version: 100 }.encode_to_vec().into()
}

fn say(client: &mut Client, channel: &Channel) -> Result<(), SendError> {
    client.act(|rooms, now| rooms.send_channel_chat(now, channel, "psst")).map(drop)
}

#[test]
fn a_line_is_addressed_as_the_other_clients_expect() {
    for (channel, topic, recipient) in [
        (Channel::Private(BOB), BOB.to_string(), BOB.to_string()),
        (Channel::Community("chess".into()), "community:chess".into(), ROUTER.into()),
    ] {
        let (mut client, room) = in_chat();
        let sent = client.act(|rooms, now| rooms.send_channel_chat(now, &channel, "psst")).unwrap();
        let bytes = Message::Chat(sent).encode().unwrap();
        let expected = RoomCommand::SendTopicData { topic, recipients: vec![recipient], bytes };
        assert_eq!(client.commands, [(room, expected)]);
    }
}

#[test]
fn only_our_own_topic_and_the_routers_word_are_believed() {
    let (mut client, room) = in_chat();
    let (me, bob) = (client.me.address().to_string(), BOB.to_string());
    for (sender, topic, bytes) in [
        (&*bob, &*me.to_uppercase(), line("private", None)),
        (&bob, &me, line("still from Bob", Some(CAROL))),
        (ROUTER, "community:chess", line("to the club", Some(CAROL))),
        (&bob, &CAROL.to_string(), line("for another", None)),
        (&bob, "community:chess", line("forged", Some(CAROL))),
        (ROUTER, "community:chess", line("by nobody", None)),
        (&bob, &me, Bytes::from_static(b"\xff")),
    ] {
        client.input(
            room,
            RoomInput::TopicData { sender: sender.into(), topic: topic.into(), bytes },
        );
    }
    let heard = client.take(|event| match event {
        RoomEvent::ChannelChat { channel, author, chat, .. } => {
            Some((channel, author, chat.text().to_owned()))
        }
        _ => None,
    });
    let expected = [
        (Channel::Private(BOB), BOB, "private".to_owned()),
        (Channel::Private(BOB), BOB, "still from Bob".into()),
        (Channel::Community("chess".into()), CAROL, "to the club".into()),
    ];
    assert_eq!(heard, expected);
}

#[test]
fn a_reaction_and_its_removal_cross_a_private_chat() {
    let (mut client, room) = in_chat();
    let removal = ChatReaction::removal_of(7);
    client
        .act(|rooms, now| rooms.send_channel_reaction(now, &Channel::Private(BOB), removal, "id"))
        .unwrap();
    let Some((_, RoomCommand::SendTopicData { bytes, .. })) = client.commands.pop() else {
        panic!("data")
    };
    let (sender, topic) = (BOB.to_string(), client.me.address().to_string());
    client.input(room, RoomInput::TopicData { sender, topic, bytes });
    let [RoomEvent::ChannelReaction { author: BOB, reaction, .. }] = &client.events[..] else {
        panic!("a reaction")
    };
    assert_eq!((reaction.emoji, reaction.removed_emoji()), (-8, Some(7)));
}

#[test]
fn a_line_that_would_be_lost_is_an_error() {
    let (mut client, room) = in_chat();
    let community = Channel::Community("chess".into());
    assert_eq!(say(&mut client, &Channel::Private(CAROL)), Err(SendError::Offline));
    client.input(room, RoomInput::ParticipantLeft(ROUTER.into()));
    assert_eq!(say(&mut client, &community), Err(SendError::Offline));
    client.fail(room);
    assert_eq!(say(&mut client, &Channel::Private(BOB)), Err(SendError::NotConnected));
}

#[test]
fn what_is_accepted_for_a_community_stays_within_the_routers_rate() {
    let ((mut client, _), community) = (in_chat(), Channel::Community("chess".into()));
    // The router's bucket: 10 lines, and 5 more each second.
    let (mut allowance, mut accepted) = (10.0_f64, 0);
    for _ in 0..1000 {
        match say(&mut client, &community) {
            Ok(()) => (allowance, accepted) = (allowance - 1.0, accepted + 1),
            Err(error) => assert_eq!(error, SendError::TooFast),
        }
        assert!(allowance >= 0.0);
        client.wait(0.01);
        allowance = (allowance + 0.05).min(10.0);
    }
    assert!(accepted >= 40, "{accepted}");
}

#[test]
fn privacy_follows_the_metadata_that_the_server_sets() {
    let (mut client, room) = in_chat();
    assert_eq!(
        [BOB, CAROL].map(|it| client.rooms.chat_privacy(it)),
        [Some(ChatPrivacy::All), None]
    );
    let metadata = json!({ "private_messages_privacy": "only_friends" }).to_string();
    client.input(room, RoomInput::Participant { identity: BOB.to_string(), metadata });
    assert_eq!(client.rooms.chat_privacy(BOB), Some(ChatPrivacy::OnlyFriends));
}

#[test]
fn the_room_outlasts_a_hold_and_a_change_of_realm_but_not_a_sign_out() {
    let (mut client, room) = in_chat();
    client.act(|rooms, now| {
        rooms.hold(now);
        rooms.set_realm(now, Some(Realm::from_url("https://other.test").unwrap()));
    });
    assert!(!client.is_closed(room) && say(&mut client, &Channel::Private(BOB)).is_ok());
    client.act(|rooms, now| rooms.set_identity(now, None));
    assert!(client.is_closed(room));
}

#[test]
fn failures_back_off_alone_and_each_attempt_has_a_fresh_token() {
    let mut client = wanting_chat();
    for (pause, status, body) in [
        (5.0, 500, json!(null)),
        (10.0, 200, json!({})),
        (20.0, 200, json!({ "adapter": WS_ROOM })),
    ] {
        client.answer(status, body);
        client.retries_after(pause);
    }
    let status = client.rooms.status();
    assert_eq!(
        Vec::from_iter(status.service_errors.keys().map(ToString::to_string)),
        ["private_chat"]
    );
    assert!(
        client.rooms.is_connected(RoomKind::Realm) && client.rooms.is_connected(RoomKind::Scene)
    );
    let room = admit(&mut client);
    client.input(room, RoomInput::Left(LeaveReason::ServerShutdown));
    client.retries_after(5.0);
    admit(&mut client);
    assert_eq!(client.rooms.status().private_chat_state, RoomState::Connected);
}

#[test]
fn a_banned_wallet_is_not_retried() {
    let mut client = wanting_chat();
    client.answer(403, json!({ "error": "Access denied, platform-banned user" }));
    client.wait(600.0);
    assert_eq!(
        (client.attempts(), client.rooms.status().private_chat_state),
        (0, RoomState::Refused)
    );
}
