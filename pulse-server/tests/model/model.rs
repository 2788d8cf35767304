//! What each player should end up with, worked out from the applications' calls alone.

use std::collections::{BTreeMap, BTreeSet};

use crate::script::{Call, REALM_NAMES, Realm, Scene, Style};

/// Profiles, emotes and lines of chat share one series of numbers. A profile's is its version.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    issued: u32,
    /// The wallet that each belongs to.
    pub(crate) owners: BTreeMap<u32, usize>,
    /// Each wallet's highest profile version.
    pub(crate) newest_profiles: BTreeMap<usize, u32>,
}

impl Ledger {
    pub(crate) fn latest(&self) -> u32 {
        self.issued
    }
}

/// What belongs to one wallet.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Belongings {
    pub(crate) profile: Option<u32>,
    pub(crate) looping_emote: Option<u32>,
}

/// One running application, as its calls have left it.
#[derive(Clone, Debug)]
pub(crate) struct Player {
    pub(crate) style: Style,
    pub(crate) wallet: Option<usize>,
    last_wallet: Option<usize>,
    pub(crate) own: Belongings,
    /// What was set while signed out, and goes to the next wallet.
    unowned: Vec<(u32, Call)>,
    /// Its wallet signed in elsewhere. Races decide this, so the model is told.
    pub(crate) is_evicted: bool,
    pub(crate) realm: Option<Realm>,
    pub(crate) x: f32,
    pub(crate) scenes: BTreeSet<Scene>,
    is_held: bool,
    pulse: Option<bool>,
    dual_channel: bool,
    livekit: bool,
}

/// What one player has of another.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sources {
    pub(crate) pulse: bool,
    pub(crate) island: bool,
    pub(crate) scene_room: bool,
}

/// Places are chosen so that no distance is near a limit of the realm's or the relay's.
pub(crate) fn share_an_island(a: f32, b: f32) -> bool {
    (a - b).abs() < 64.0
}

impl Player {
    pub(crate) fn new(style: Style) -> Self {
        Self {
            style,
            wallet: None,
            last_wallet: None,
            own: Belongings::default(),
            unowned: Vec::new(),
            is_evicted: false,
            realm: None,
            x: 0.0,
            scenes: BTreeSet::new(),
            is_held: false,
            pulse: None,
            dual_channel: true,
            livekit: true,
        }
    }

    pub(crate) fn apply(&mut self, call: Call, ledger: &mut Ledger) {
        match call {
            Call::Join(realm) => self.realm = Some(realm),
            Call::Leave => self.realm = None,
            Call::SignIn(wallet) => {
                if self.last_wallet.replace(wallet) != Some(wallet) {
                    self.own = Belongings::default();
                }
                (self.wallet, self.is_evicted) = (Some(wallet), false);
                for (number, call) in std::mem::take(&mut self.unowned) {
                    self.acquire(number, call, ledger);
                }
            }
            Call::SignOut => {
                (self.wallet, self.is_evicted, self.own.looping_emote) = (None, false, None);
            }
            Call::Reclaim => self.is_evicted = false,
            Call::SetProfile | Call::Loop | Call::OneShot | Call::StopEmote | Call::Chat => {
                ledger.issued += 1;
                self.acquire(ledger.issued, call, ledger);
            }
            Call::Walk(x) | Call::Teleport(x) => self.x = x,
            Call::StartScene(scene) => drop(self.scenes.insert(scene)),
            Call::StopScene(scene) => drop(self.scenes.remove(&scene)),
            Call::Hold => self.is_held = true,
            Call::Release | Call::Resume => self.is_held = false,
            Call::Retry | Call::Foreground => {}
            Call::Pulse(is_on) => self.pulse = Some(is_on),
            Call::DualChannel(is_on) => self.dual_channel = is_on,
            Call::LiveKit(is_on) => self.livekit = is_on,
        }
    }

    fn acquire(&mut self, number: u32, call: Call, ledger: &mut Ledger) {
        let Some(wallet) = self.wallet else { return self.unowned.push((number, call)) };
        ledger.owners.insert(number, wallet);
        match call {
            Call::SetProfile => {
                self.own.profile = Some(number);
                let newest = ledger.newest_profiles.entry(wallet).or_default();
                *newest = number.max(*newest);
            }
            Call::Loop => self.own.looping_emote = Some(number),
            Call::OneShot | Call::StopEmote => self.own.looping_emote = None,
            _ => {}
        }
    }

    pub(crate) fn has_session(&self) -> bool {
        self.wallet.is_some() && !self.is_evicted
    }

    pub(crate) fn realm_name(&self) -> Option<&'static str> {
        self.realm.map(|realm| match realm {
            Realm::Url(index) => REALM_NAMES[index],
            Realm::Name(name) => name,
        })
    }

    /// Whether it is signed in to the relay, in a realm or not.
    pub(crate) fn is_on_relay(&self) -> bool {
        let has_server = match (self.style, self.realm) {
            (Style::Discovers, None) => false,
            (Style::Discovers, Some(Realm::Name(_))) => self.pulse == Some(true),
            _ => self.pulse != Some(false),
        };
        self.has_session() && has_server
    }

    pub(crate) fn pulse_realm(&self) -> Option<&'static str> {
        self.realm_name().filter(|_| self.is_on_relay())
    }

    /// The realm whose rooms it is in.
    pub(crate) fn room_realm(&self) -> Option<usize> {
        let Some(Realm::Url(index)) = self.realm else { return None };
        (self.has_session() && self.livekit && !self.is_held).then_some(index)
    }

    /// Whether one server would see both, and so let only one stay if they have one wallet.
    pub(crate) fn shares_a_server_with(&self, other: &Self) -> bool {
        self.is_on_relay() && other.is_on_relay()
            || self.room_realm().is_some() && self.room_realm() == other.room_realm()
    }

    fn stands_in(&self, scene: Scene) -> bool {
        scene.parcel() == Some((self.x / 16.0) as i32)
    }

    pub(crate) fn current_scene(&self) -> Option<Scene> {
        self.scenes.iter().copied().find(|&scene| self.stands_in(scene))
    }

    pub(crate) fn scene_room(&self) -> Option<Scene> {
        self.room_realm().and(self.current_scene())
    }

    pub(crate) fn sources_of(&self, other: &Self) -> Sources {
        let pulse = self.pulse_realm().is_some() && self.pulse_realm() == other.pulse_realm();
        let rooms = self.room_realm().is_some() && self.room_realm() == other.room_realm();
        Sources {
            pulse: pulse && (self.x - other.x).abs() < 200.0,
            island: rooms && share_an_island(self.x, other.x),
            scene_room: rooms
                && self.scene_room().is_some()
                && self.scene_room() == other.scene_room(),
        }
    }

    pub(crate) fn knows_position_of(&self, other: &Self) -> bool {
        let Sources { pulse, island, scene_room } = self.sources_of(other);
        pulse || scene_room || island && (other.dual_channel || other.pulse_realm().is_none())
    }

    /// An application that fetches gets a wallet's newest profile, which its device may not have.
    pub(crate) fn knows_profile_of(&self, other: &Self, ledger: &Ledger) -> bool {
        let newest = other.wallet.and_then(|wallet| ledger.newest_profiles.get(&wallet));
        match newest.filter(|_| self.style == Style::Fetches) {
            Some(&newest) => other.own.profile == Some(newest),
            None => self.sources_of(other).island,
        }
    }

    /// Given that the other's profile is known.
    pub(crate) fn scene_sees(&self, scene: Scene, other: &Self) -> bool {
        let are_inside =
            scene == Scene::Portable || self.stands_in(scene) && other.stands_in(scene);
        are_inside && self.knows_position_of(other)
    }
}
