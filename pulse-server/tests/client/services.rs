//! What the whole client does about a scene's server, a ban, and islands that Pulse alone forms.

use prost::Message as _;
use pulse_core::connection::PulseState;
use pulse_core::identity::{Identity, PrivateKey};
use pulse_core::link::{LinkCommand, LinkInput};
use pulse_core::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use pulse_core::session::ListenerArea;
use pulse_core::settings::Settings;
use pulse_core::{
    AvatarState, Client, Event, Instant, Parcel, ParcelGrid, SessionEnd, UnixTime, WallClock,
};
use pulse_proto::archipelago::server_packet::Message as Down;
use pulse_proto::archipelago::{ChallengeResponseMessage, ServerPacket};

use crate::stage::{Stage, main_realm, one_parcel};
use crate::{millis, seconds};

const TODAY: UnixTime = UnixTime::from_millis(1_893_456_000_000);

#[test]
fn a_scenes_server_sees_its_players_through_pulse_and_is_not_seen() {
    let (mut stage, [player]) = Stage::in_plaza(["pulse=true"]);
    let corners = [(Parcel::new(0, 0), Parcel::new(0, 0))];
    let area = ListenerArea::new(ParcelGrid::default(), "main".parse().unwrap(), &corners).unwrap();
    let settings = Settings::default().with_pulse_server("relay.test:7777".parse().unwrap());
    let builder = Client::builder(settings).public_gatekeeper().authoritative_server(area);
    let server = stage.add(builder, main_realm());
    stage.act(server, |client, now| client.start_scene(now, "plaza", one_parcel(0, 0)));
    stage.run(seconds(3));

    assert!(stage.requested_urls.last().unwrap().ends_with("/get-server-scene-adapter"));
    assert_eq!(stage.label(server, player), "PULSE* + SCENE");
    assert!(stage.is_in_plaza(server, player));
    assert!(stage.drawn(player, server).is_none());
}

/// A client in a realm with islands, whose servers the test plays by hand.
struct Islander {
    client: Client,
    now: Instant,
    dials: usize,
    sockets: Vec<ConnectionId>,
    requests: Vec<(ConnectionId, String)>,
}

fn identity(session: u8) -> Identity {
    let key = |byte| PrivateKey::from_bytes(&[byte; 32]).unwrap();
    Identity::delegate(&key(1), key(session), TODAY + seconds(86_400))
}

impl Islander {
    fn new() -> Self {
        let settings = Settings::default().with_pulse_server("relay.test:7777".parse().unwrap());
        let builder = Client::builder(settings).gatekeeper("https://gate.test".parse().unwrap());
        let now = Instant::START;
        let mut client = builder.build(now, WallClock::new(now, TODAY), 1);
        client.sign_in(now, identity(2));
        let adapter = "archipelago:archipelago:wss://islands.test/ws".parse().unwrap();
        client.join(now, pulse_core::rooms::Realm::from_adapter("main", adapter).into());
        client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0])).unwrap();
        Self { client, now, dials: 0, sockets: Vec::new(), requests: Vec::new() }
    }

    fn archipelago_says(&mut self, message: Down) {
        let frame = ServerPacket { message: Some(message) }.encode_to_vec().into();
        self.client.handle_room_input(
            self.now,
            *self.sockets.last().unwrap(),
            RoomInput::Frame(frame),
        );
    }

    /// Archipelago welcomes every socket and assigns no island. Pulse accepts the link, but never
    /// answers the handshake.
    fn run(&mut self, span: std::time::Duration) {
        let end = self.now + span;
        while self.now < end {
            self.now += millis(100);
            self.client.handle_timeout(self.now);
            while let Some(command) = self.client.poll_link_command(self.now) {
                if let LinkCommand::Connect { link, .. } = command {
                    self.dials += 1;
                    self.client.handle_link(self.now, link, LinkInput::Connected);
                }
            }
            while let Some((id, command)) = self.client.poll_room_command() {
                match command {
                    RoomCommand::OpenSocket { .. } => {
                        self.sockets.push(id);
                        self.client.handle_room_input(self.now, id, RoomInput::Opened);
                        let challenge_to_sign = "dcl-1".into();
                        let challenge =
                            ChallengeResponseMessage { challenge_to_sign, ..Default::default() };
                        self.archipelago_says(Down::ChallengeResponse(challenge));
                        self.archipelago_says(Down::Welcome(Default::default()));
                    }
                    RoomCommand::Http { url, .. } => self.requests.push((id, url)),
                    _ => {}
                }
            }
        }
    }
}

#[test]
fn pulse_is_never_given_up_where_no_island_comes_without_it() {
    let mut islander = Islander::new();
    islander.run(seconds(300));
    let before = islander.dials;
    islander.run(seconds(300));
    assert!((5..=10).contains(&(islander.dials - before)), "{}", islander.dials - before);
    assert_ne!(islander.client.session().connection().state(), PulseState::DisabledForSession);
    let panel = islander.client.snapshot(islander.now).panel();
    assert!(panel.iter().any(|line| line.to_string().contains("no island was assigned")));
}

#[test]
fn only_a_new_delegated_key_makes_pulse_and_archipelago_shake_hands_again() {
    for (session, handshakes) in [(2, 1), (3, 2)] {
        let mut islander = Islander::new();
        islander.run(seconds(1));
        islander.client.sign_in(islander.now, identity(session));
        islander.run(seconds(1));
        assert_eq!((islander.dials, islander.sockets.len()), (handshakes, handshakes));
    }
}

#[test]
fn a_kick_that_the_gatekeeper_calls_a_ban_ends_the_session_as_one() {
    for (is_banned, end) in [(true, SessionEnd::Banned), (false, SessionEnd::SignedInElsewhere)] {
        let mut islander = Islander::new();
        islander.run(seconds(1));
        islander.archipelago_says(Down::Kicked(Default::default()));
        islander.run(seconds(1));
        let (id, url) = islander.requests.pop().unwrap();
        assert_eq!(url, format!("https://gate.test/users/{}/bans", identity(2).address()));
        let body = format!(r#"{{"data":{{"isBanned":{is_banned}}}}}"#).into();
        let client = &mut islander.client;
        client.handle_room_input(
            islander.now,
            id,
            RoomInput::Response { status: 200, retry_after: None, body },
        );
        assert_eq!(client.session_end(), Some(&end));
        let told = std::iter::from_fn(|| client.poll_event())
            .filter(|it| matches!(it, Event::SessionEnded(_)));
        assert_eq!(told.last(), Some(Event::SessionEnded(end)));
    }
}
