//! An application: it makes the calls, and keeps what an engine would from events and batches alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use pulse_core::connection::Loss;
use pulse_core::identity::{Identity, PrivateKey};
use pulse_core::link::DisconnectCode;
use pulse_core::profile::Profile;
use pulse_core::roster::PeerEvent;
use pulse_core::scene::crdt::State;
use pulse_core::scene::{SceneEvent, Scope};
use pulse_core::settings::Switch;
use pulse_core::{
    Address, AvatarState, Client, Emote, Event, Instant, Parcel, SessionEnd, UnixTime,
};

use crate::model::{Ledger, Player, share_an_island};
use crate::script::{Call, Realm, Scene, Style, WALLETS};
use crate::{Outcome, ensure, ensure_eq};

/// Metres a second.
const SPEED: f32 = 8.0;
pub(crate) const Z: f32 = 8.0;
pub(crate) const ONE_SHOT: Duration = Duration::from_millis(1500);

pub(crate) static IDENTITIES: LazyLock<[Identity; WALLETS]> = LazyLock::new(|| {
    let key = |byte| PrivateKey::from_bytes(&[byte; 32]).expect("a key");
    let day = UnixTime::from_millis(1_900_000_000_000);
    std::array::from_fn(|wallet| match wallet as u8 {
        even if is_guest(wallet) => Identity::guest([even; 32], day),
        odd => Identity::delegate(&key(odd), key(odd + 100), day),
    })
});

pub(crate) fn is_guest(wallet: usize) -> bool {
    wallet.is_multiple_of(2)
}

pub(crate) fn wallet_of(address: Address) -> usize {
    IDENTITIES.iter().position(|identity| identity.address() == address).expect("a known wallet")
}

/// The name, emote id or line of chat with this number in the ledger.
pub(crate) fn text(number: Option<u32>) -> String {
    number.map_or_else(String::new, |number| number.to_string())
}

fn profile(version: u32) -> Profile {
    let mut profile = Profile::new(text(Some(version)));
    profile.version = version;
    profile
}

/// What a scene has been told.
#[derive(Default)]
pub(crate) struct SceneView {
    pub(crate) state: State,
    /// The wallets that events say are in it.
    pub(crate) entered: BTreeSet<usize>,
}

pub(crate) struct App {
    pub(crate) player: Player,
    /// Where the avatar is on its way to `player.x`.
    x: f32,
    /// The wallets that events say are there, each with its emote.
    pub(crate) avatars: BTreeMap<usize, Option<String>>,
    pub(crate) scenes: BTreeMap<Scene, SceneView>,
    pub(crate) chat: BTreeSet<String>,
    /// Counts the events about other players.
    pub(crate) changes: u32,
}

impl App {
    pub(crate) fn new(style: Style) -> Self {
        let (avatars, scenes, chat) = Default::default();
        Self { player: Player::new(style), x: 0.0, avatars, scenes, chat, changes: 0 }
    }

    pub(crate) fn call(
        &mut self,
        client: &mut Client,
        now: Instant,
        call: Call,
        ledger: &mut Ledger,
        urls: &[String],
    ) {
        self.player.apply(call, ledger);
        let label = text(Some(ledger.latest()));
        match call {
            Call::Join(Realm::Url(index)) => client.join(now, urls[index].parse().expect("a URL")),
            Call::Join(Realm::Name(name)) => client.join(now, name.parse().expect("a name")),
            Call::Leave => client.leave(now),
            Call::SignIn(wallet) => client.sign_in(now, IDENTITIES[wallet].clone()),
            Call::SignOut => client.sign_out(now),
            Call::Reclaim => client.reclaim_session(now),
            Call::SetProfile => client.set_profile(now, profile(ledger.latest())).expect("small"),
            Call::Walk(x) if share_an_island(self.x, x) => {}
            Call::Walk(x) | Call::Teleport(x) => {
                self.x = x;
                client.teleport(now, &AvatarState::at([x, 0.0, Z])).expect("finite");
            }
            Call::StartScene(scene) => {
                let base = scene.parcel().map(|x| Parcel::new(x, 0));
                let scope = base.map_or_else(Scope::global, |base| Scope::parcels(base, [base]));
                self.scenes.insert(scene, SceneView::default());
                client.start_scene(now, scene.id(), scope);
            }
            Call::StopScene(scene) => {
                self.scenes.remove(&scene);
                client.stop_scene(now, scene.id());
            }
            Call::Loop => client.play_emote(now, Emote::new(label)).expect("short"),
            Call::OneShot => {
                client.play_emote(now, Emote::new(label).with_duration(ONE_SHOT)).expect("short")
            }
            Call::StopEmote => client.stop_emote(now),
            // It is refused without a room. That it arrives with one is checked at the end.
            Call::Chat => drop(client.send_chat(now, &label)),
            Call::Hold => client.hold(now),
            Call::Release => client.release_hold(now),
            Call::Retry => client.retry(now),
            Call::Foreground => client.handle_foreground(now),
            Call::Resume => client.resume(now),
            Call::Pulse(is_on) => client.switch(now, Switch::Pulse(is_on)),
            Call::DualChannel(is_on) => client.switch(now, Switch::DualChannel(is_on)),
            Call::LiveKit(is_on) => client.switch(now, Switch::LiveKit(is_on)),
        }
    }

    /// A walk to where the avatar already is leaves it one frame in which to stand.
    pub(crate) fn is_walking(&self, client: &Client) -> bool {
        let is_moving = client.session().outbound().state().is_some_and(|it| it.velocity[0] != 0.0);
        self.x != self.player.x || is_moving
    }

    pub(crate) fn walk(&mut self, client: &mut Client, now: Instant, frame: Duration) {
        let (left, stride) = (self.player.x - self.x, SPEED * frame.as_secs_f32());
        let has_arrived = left.abs() <= stride;
        self.x = if has_arrived { self.player.x } else { self.x + stride.copysign(left) };
        let mut state = AvatarState::at([self.x, 0.0, Z]);
        state.velocity[0] = if has_arrived { 0.0 } else { SPEED.copysign(left) };
        client.set_state(now, &state).expect("finite");
    }

    /// Reads all that the client has to say. `is_contested` says whether another device has had
    /// our wallet.
    pub(crate) fn read(
        &mut self,
        client: &mut Client,
        now: Instant,
        ledger: &Ledger,
        is_contested: bool,
    ) -> Outcome {
        while let Some(event) = client.poll_event() {
            let is_of_host = matches!(event, Event::Scene(SceneEvent::CurrentChanged { .. }));
            self.changes +=
                u32::from(matches!(event, Event::Peer(_) | Event::Scene(_)) && !is_of_host);
            match event {
                Event::Peer(event) => self.read_peer_event(event, ledger)?,
                Event::Scene(event) => self.read_scene_event(event)?,
                Event::Chat(sender, line) => {
                    check_owner(line.text(), sender, ledger)?;
                    ensure!(
                        self.chat.insert(line.text().into()),
                        "line {} came twice",
                        line.text()
                    );
                }
                Event::ProfileNeeded { address, version, .. }
                    if self.player.style == Style::Fetches && version > 0 =>
                {
                    let mut fetched = profile(version);
                    fetched.is_guest = is_guest(wallet_of(address));
                    client.set_peer_profile(now, address, fetched);
                }
                Event::SessionEnded(end) => {
                    ensure!(
                        is_contested && end == SessionEnd::SignedInElsewhere,
                        "ended by {end:?}"
                    );
                    ensure!(!self.player.is_evicted, "the session ended twice");
                    self.player.is_evicted = true;
                }
                Event::PulseLost(Loss::Closed(code)) => {
                    let is_replay = code == DisconnectCode::HandshakeReplay;
                    ensure!(is_blameless(code) && (is_contested || !is_replay), "kicked: {code}");
                }
                Event::Overflow(_) | Event::SignerFailed(_) | Event::ApprovalNeeded(_) => {
                    return Err(format!("{event:?}"));
                }
                _ => {}
            }
        }
        let mut batch = Vec::new();
        for (scene, view) in &mut self.scenes {
            while client.poll_scene_batch(scene.id(), &mut batch) {
                view.state.apply(&std::mem::take(&mut batch)).map_err(|error| error.to_string())?;
            }
        }
        self.check_against(client, ledger)
    }

    fn read_peer_event(&mut self, event: PeerEvent, ledger: &Ledger) -> Outcome {
        let is_in_turn = match &event {
            PeerEvent::Joined(peer) => self.avatars.insert(wallet_of(*peer), None).is_none(),
            PeerEvent::Left(peer) => self.avatars.remove(&wallet_of(*peer)).is_some(),
            PeerEvent::EmoteStarted(peer, emote) => {
                check_owner(emote.id(), *peer, ledger)?;
                let avatar = self.avatars.get_mut(&wallet_of(*peer));
                avatar.map(|playing| *playing = Some(emote.id().into())).is_some()
            }
            PeerEvent::EmoteStopped(peer) => {
                self.avatars.get_mut(&wallet_of(*peer)).and_then(Option::take).is_some()
            }
            PeerEvent::ProfileChanged(peer) | PeerEvent::SourceChanged(peer, _) => {
                self.avatars.contains_key(&wallet_of(*peer))
            }
            _ => true,
        };
        ensure!(is_in_turn, "{event:?} came out of turn");
        Ok(())
    }

    fn read_scene_event(&mut self, event: SceneEvent) -> Outcome {
        let (SceneEvent::Entered { scene, address, .. } | SceneEvent::Left { scene, address, .. }) =
            &event
        else {
            return Ok(());
        };
        let view = self.scenes.iter_mut().find(|(running, _)| running.id() == scene);
        let is_in_turn = view.is_some_and(|(_, view)| match event {
            SceneEvent::Entered { .. } => view.entered.insert(wallet_of(*address)),
            _ => view.entered.remove(&wallet_of(*address)),
        });
        ensure!(is_in_turn, "{event:?} came out of turn");
        Ok(())
    }

    /// What holds at every moment, whatever the network does.
    fn check_against(&self, client: &Client, ledger: &Ledger) -> Outcome {
        ensure_eq!(client.session_end().is_some(), self.player.is_evicted, "the session has ended");
        ensure_eq!(client.peers().len(), self.avatars.len(), "peers, beside events");
        let may_have_peers = self.player.has_session() && self.player.realm.is_some();
        ensure!(may_have_peers || self.avatars.is_empty(), "peers without a session or a realm");
        for peer in client.peers() {
            let wallet = wallet_of(peer.address());
            ensure!(Some(wallet) != self.player.wallet, "we are our own peer");
            let told = self.avatars.get(&wallet).map(Option::as_deref);
            ensure_eq!(
                told,
                Some(peer.emote().map(Emote::id)),
                "wallet {wallet}'s emote by events"
            );
            check_owner(peer.profile().map_or("", |it| &it.name), peer.address(), ledger)?;
        }
        for (scene, view) in &self.scenes {
            let players = client.scenes().players(scene.id()).map(|(player, _)| wallet_of(player));
            ensure_eq!(view.entered, players.collect(), "players of {scene:?} by events");
            let are_peers = view.entered.iter().all(|wallet| self.avatars.contains_key(wallet));
            ensure!(are_peers, "{scene:?} has a player who is no peer");
        }
        Ok(())
    }
}

/// Two devices that sign as one wallet in the same millisecond look like a replay.
pub(crate) fn is_blameless(code: DisconnectCode) -> bool {
    use DisconnectCode::{AuthTimeout, DuplicateSession, Graceful, HandshakeReplay, None};
    matches!(code, None | Graceful | AuthTimeout | DuplicateSession | HandshakeReplay)
}

/// Nothing of one account may be sent under another.
fn check_owner(text: &str, sender: Address, ledger: &Ledger) -> Outcome {
    if let Ok(number) = text.parse() {
        ensure_eq!(Some(&wallet_of(sender)), ledger.owners.get(&number), "the sender of {number}");
    }
    Ok(())
}
