use prost::Message as _;
use pulse_core::connection::PulseState;
use pulse_core::decoder::DecoderEvent;
use pulse_core::identity::{Identity, SignedFetch};
use pulse_core::link::{Delivery, DisconnectCode, LinkCommand, LinkId, LinkInput};
use pulse_core::session::{AreaError, ListenerArea, Session, SessionEvent};
use pulse_core::settings::{Settings, Switch};
use pulse_core::{
    AvatarState, Bytes, Client, Event, Instant, Parcel, ParcelGrid, connection::ConnectionEvent,
};
use pulse_proto::pulse::{client_message, server_message};
use pulse_proto::pulse_single_realm;

use crate::wire::*;

fn me() -> Identity {
    Identity::guest([1; 32], CALENDAR.at(at(0)))
}

fn sent(session: &mut Session, now: Instant) -> Vec<Bytes> {
    let payload =
        |command| if let LinkCommand::Send { bytes, .. } = command { Some(bytes) } else { None };
    std::iter::from_fn(|| session.poll_command(now)).filter_map(payload).collect()
}

fn input(session: &mut Session, now: Instant, input: LinkInput<'_>) {
    session.handle_link(now, session.connection().link().expect("a link"), input);
}

fn hear(session: &mut Session, now: Instant, message: server_message::Message) {
    input(
        session,
        now,
        LinkInput::Message { delivery: Delivery::Reliable, bytes: &encode(message) },
    );
}

/// Connects and signs, and returns the handshake.
fn dial(session: &mut Session, now: Instant) -> Bytes {
    session.set_identity(now, Some(me().address()));
    session.set_endpoint(now, "relay.test".parse().ok());
    session.handle_timeout(now);
    input(session, now, LinkInput::Connected);
    while let Some(event) = session.poll_event() {
        if let SessionEvent::Connection(ConnectionEvent::SignatureNeeded(request)) = event {
            session.handle_signature(now, request.ticket(), Ok(me().sign(request.payload())));
        }
    }
    let [handshake] = &sent(session, now)[..] else {
        panic!("only a handshake may precede the verdict")
    };
    handshake.clone()
}

fn area(corners: &[([i32; 2], [i32; 2])]) -> Result<ListenerArea, AreaError> {
    let corners: Vec<_> =
        corners.iter().map(|(a, b)| (Parcel::new(a[0], a[1]), Parcel::new(b[0], b[1]))).collect();
    ListenerArea::new(ParcelGrid::default(), "main".parse().expect("a name"), &corners)
}

#[test]
fn fault_9_however_the_link_ends_everyone_leaves() {
    let endings: [fn(&mut Session); 4] = [
        |session| input(session, at(0), LinkInput::Closed(0.into())),
        |session| input(session, at(0), LinkInput::Failed("no route")),
        |session| session.set_endpoint(at(0), None),
        |session| session.set_identity(at(0), Some(BO)),
    ];
    for end in endings {
        let mut session = Session::new(1, CALENDAR, ParcelGrid::default());
        dial(&mut session, at(0));
        hear(&mut session, at(0), verdict(None));
        hear(&mut session, at(0), join(1, ADA, "main", 0, state(0)));
        end(&mut session);
        let last = std::iter::from_fn(|| session.poll_event()).last();
        assert_eq!(last, Some(SessionEvent::Subject(DecoderEvent::Left(ADA))));
        assert_eq!(session.decoder().subjects().count(), 0);
    }
}

#[test]
fn a_listener_sends_its_area_in_either_schema_and_then_nothing() {
    let mut session = Session::listener(1, CALENDAR, area(&[([3, 0], [-2, 1])]).unwrap());
    session.set_state(at(0), &AvatarState::at([8.0, 0.0, 8.0])).unwrap();
    session.set_realm(at(0), "main".parse().ok());
    let client_message::Message::SceneListenerHandshake(first) = decode(&dial(&mut session, at(0)))
    else {
        panic!("the current form goes first")
    };
    let rectangles = &first.aoi[0].parcel_rects;
    assert_eq!(
        (first.aoi[0].realm.as_str(), rectangles[0].min_x, rectangles[0].max_x),
        ("main", -2, 3)
    );
    assert_eq!(
        SignedFetch::verify_connect(&first.auth_chain, CALENDAR.at(at(0))).unwrap().address,
        me().address()
    );

    session.handle_timeout(at(5000));
    let second = pulse_single_realm::ClientMessage::decode(dial(&mut session, at(8000))).unwrap();
    let second = second.scene_listener_handshake.unwrap();
    assert_eq!((second.realm.as_str(), &second.parcel_rects), ("main", rectangles));
    hear(&mut session, at(8000), verdict(None));
    assert_eq!(
        (session.connection().state(), sent(&mut session, at(9000))),
        (PulseState::Established, vec![])
    );
}

#[test]
fn a_listener_whose_form_is_refused_tries_the_other_at_once_and_only_once() {
    let mut session = Session::listener(1, CALENDAR, area(&[([0, 0], [1, 1])]).unwrap());
    for state in [PulseState::Connecting, PulseState::Dead] {
        dial(&mut session, at(0));
        input(&mut session, at(0), LinkInput::Closed(DisconnectCode::InvalidHandshake));
        session.handle_timeout(at(0));
        assert_eq!(session.connection().state(), state);
    }
}

#[test]
fn a_listener_sends_only_its_latest_area_and_at_a_pace() {
    let mut session = Session::listener(1, CALENDAR, area(&[([0, 0], [0, 0])]).unwrap());
    dial(&mut session, at(0));
    hear(&mut session, at(0), verdict(None));
    let mut updates = Vec::new();
    for x in 1..=10 {
        let now = at(x as u64 * 100);
        session.set_listener_area(now, area(&[([x, 0], [x, 0])]).unwrap());
        for bytes in sent(&mut session, now) {
            let client_message::Message::SceneListenerUpdate(update) = decode(&bytes) else {
                panic!("an update")
            };
            updates.push(update.aoi[0].parcel_rects[0].min_x);
        }
    }
    assert_eq!(updates, [1, 4, 7, 10]);
}

#[test]
fn each_realm_of_an_area_costs_four_parcels() {
    let row = |length| [(Parcel::new(1, 0), Parcel::new(length, 0))];
    let and =
        |length| area(&[([0, 0], [62, 63])]).unwrap().and("other".parse().unwrap(), &row(length));
    assert!(and(56).is_ok());
    assert_eq!(and(57), Err(AreaError::TooLarge(4097)));
}

#[test]
fn a_realm_that_comes_back_in_lower_case_is_still_ours() {
    let mut session = Session::new(1, CALENDAR, ParcelGrid::default());
    session.set_realm(at(0), "MyWorld.dcl.eth".parse().ok());
    dial(&mut session, at(0));
    hear(&mut session, at(0), verdict(None));
    hear(&mut session, at(0), join(1, ADA, "myworld.dcl.eth", 0, state(0)));
    hear(&mut session, at(0), join(2, BO, "other.dcl.eth", 0, state(0)));
    assert_eq!([ADA, BO].map(|it| session.decoder().subject(it).is_some()), [true, false]);
}

#[test]
fn an_area_that_a_server_would_refuse_cannot_be_made() {
    assert_eq!(area(&[]), Err(AreaError::Rectangles(0)));
    assert_eq!(area(&[([0, 0], [166, 0])]), Err(AreaError::OutsideGrid(Parcel::new(166, 0))));
    assert_eq!(area(&[([0, 0], [63, 63]), ([0, 0], [0, 0])]), Err(AreaError::TooLarge(4097)));
    assert!(area(&[([0, 0], [63, 63])]).is_ok());
}

/// A client that signs externally, with Ada in view.
fn client_with_ada() -> Client {
    let mut client = Client::builder(Settings::default()).build(at(0), CALENDAR, 1);
    client.switch(at(0), Switch::PulseServer("relay.test".parse().expect("an endpoint")));
    client.sign_in_external(at(0), me().address());
    client.handle_link(at(0), LinkId::new(1), LinkInput::Connected);
    let Some(Event::SignatureNeeded(request)) = client.poll_event() else { panic!("no request") };
    client.handle_signature(at(0), request.ticket(), Ok(me().sign(request.payload())));
    for message in [verdict(None), join(1, ADA, "main", 0, state(0))] {
        deliver(&mut client, at(0), &encode(message));
    }
    assert!(client.peer(ADA).is_some());
    client
}

fn deliver(client: &mut Client, now: Instant, bytes: &[u8]) {
    client.handle_link(
        now,
        LinkId::new(1),
        LinkInput::Message { delivery: Delivery::Unreliable, bytes },
    );
}

#[test]
fn a_delta_and_a_pose_allocate_nothing() {
    let mut client = client_with_ada();
    let step = |n: u32| {
        encode(delta(1, n, n + 1, |delta| {
            (delta.position_x, delta.server_tick) = (Some(n), n * 100)
        }))
    };
    let deltas: Vec<_> = (0..200).map(step).collect();
    let counted = allocation_counter::measure(|| {
        for (now, bytes) in (0..).step_by(100).map(at).zip(&deltas) {
            deliver(&mut client, now, bytes);
            assert!(client.peer(ADA).unwrap().pose(now).is_some());
        }
    });
    assert_eq!((counted.count_total, client.session().decoder().stats().deltas), (0, 200));
}

#[test]
fn events_that_nobody_reads_are_bounded_and_their_loss_is_reported() {
    let mut client = client_with_ada();
    while client.poll_event().is_some() {}
    let bytes = encode(emote(1, 0, "wave", state(0)));
    (0..20_000).for_each(|_| deliver(&mut client, at(0), &bytes));
    assert_eq!(client.poll_event(), Some(Event::Overflow(20_000 - 16_384)));
    assert_eq!(std::iter::from_fn(|| client.poll_event()).count(), 16_384);
}
