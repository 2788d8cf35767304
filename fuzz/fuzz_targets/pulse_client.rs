//! What a Pulse server sends, through the fast parser, the decoder and the whole client.
#![cfg_attr(fuzzing, no_main)]

use std::collections::BTreeSet;
use std::time::Duration;

use pulse_core::decoder::{Decoder, DecoderEvent};
use pulse_core::link::{Delivery, DisconnectCode, LinkId, LinkInput};
use pulse_core::{Address, Instant, ParcelGrid};
use pulse_fuzz::watched::Watched;
use pulse_fuzz::{assert_finite, script, seeds};
use pulse_proto::prost::Message as _;
use pulse_proto::pulse::server_message::Message;
use pulse_proto::pulse::{ClientMessage, FlatDelta, ServerMessage};

pulse_fuzz::target!(recorded, check);

const RELIABLE: u8 = 0;
const ROUND_TRIP: u8 = 5;
const CLOSE: u8 = 6;
const CHANGE_REALM: u8 = 7;

/// The realms of the recordings.
const REALMS: [&str; 4] = ["events", "lifecycle", "tiers", "walk"];

fn recorded() -> impl Iterator<Item = Vec<u8>> {
    (0..).zip(seeds::traces()).map(|(realm, path)| {
        let rows = seeds::rows(&path);
        let messages = rows.iter().map(|row| (u8::from(row["channel"] != 0), seeds::hex_of(row)));
        let seed =
            script::write([(CHANGE_REALM, vec![realm])].into_iter().chain(messages).take(40));
        assert!(play(&seed).has_drawn, "{path} shows nobody");
        seed
    })
}

fn check(input: &[u8]) {
    play(input).leave();
}

fn play(input: &[u8]) -> Watched {
    let mut decoder = Decoder::new(ParcelGrid::GENESIS_CITY);
    let mut present = BTreeSet::new();
    let mut watched = Watched::joining(REALMS[0]);
    let mut link = LinkId::new(0);
    for step in script::steps(input) {
        let (client, now, bytes) = (&mut watched.client, watched.now, step.bytes);
        if let Some(dialed) = watched.dialed.take() {
            link = dialed;
            client.handle_link(now, link, LinkInput::Connected);
            watched.wait(Duration::ZERO);
        }
        let (client, number) = (&mut watched.client, bytes.first().copied().unwrap_or(0));
        match step.action % 8 {
            ROUND_TRIP => client.handle_link(now, link, LinkInput::RoundTrip(step.pause)),
            CLOSE => {
                let code = DisconnectCode::from(u32::from(number));
                client.handle_link(now, link, LinkInput::Closed(code));
            }
            CHANGE_REALM => {
                let realm = REALMS[usize::from(number) % REALMS.len()];
                client.join(now, realm.parse().expect("a realm's name"));
            }
            action => {
                let delivery =
                    if action == RELIABLE { Delivery::Reliable } else { Delivery::Unreliable };
                client.handle_link(now, link, LinkInput::Message { delivery, bytes });
                check_fast_path(bytes);
                let _ = decoder.handle_message(now, delivery, bytes);
            }
        }
        // An application may read late.
        if step.action < 128 {
            check_decoder(now, &mut decoder, &mut present);
        }
        watched.wait(step.pause);
    }
    watched
}

fn check_fast_path(bytes: &[u8]) {
    let Some(fast) = FlatDelta::parse(bytes) else { return };
    match ServerMessage::decode(bytes).expect("prost reads it too").message {
        Some(Message::PlayerStateDelta(delta)) => assert_eq!(fast, FlatDelta::from(&delta)),
        other => panic!("prost reads {other:?}"),
    }
}

fn check_decoder(now: Instant, decoder: &mut Decoder, present: &mut BTreeSet<Address>) {
    while let Some(event) = decoder.poll_event() {
        match event {
            DecoderEvent::Joined(wallet) => assert!(present.insert(wallet), "joined twice"),
            DecoderEvent::Left(wallet) => assert!(present.remove(&wallet), "never joined"),
            DecoderEvent::Moved(update) => {
                assert!(present.contains(&update.wallet), "an absent subject moved");
                assert_finite(&update.state);
            }
            _ => {}
        }
    }
    assert_eq!(decoder.subjects().count(), present.len());
    while let Some(request) = decoder.poll_transmit(now) {
        ClientMessage::decode(request).expect("a request is well formed");
    }
    assert!(decoder.poll_timeout().is_none_or(|at| at > now), "a repair stays due");
}
