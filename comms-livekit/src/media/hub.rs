//! What all rooms of one driver share about audio.
//!
//! Its lock is taken by the connections, the microphone's encoder and the application's controls,
//! and never by the audio thread.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pulse_core::Client;
use pulse_core::rooms::RoomKind;
use pulse_core::rooms::io::ConnectionId;
use tokio::sync::{broadcast, watch};

use super::hearing::{self, Distances, Settings};
use super::{IncomingPacket, MicrophoneState, OutgoingFrame, Plan, RoomMedia, Speaker};
use crate::voice::{Activity, Router, Timeline};

/// More than the half second that a microphone may take at once.
const MAX_UNSENT_FRAMES: usize = 32;
/// As many as a room has members.
const MAX_PUBLISHERS: usize = 4096;
const DISTANCE_INTERVAL: Duration = Duration::from_millis(100);
/// Half a second of twenty speakers, in frames of 10 ms.
#[cfg(feature = "sdk")]
const MAX_UNREAD_FRAMES: usize = 1000;

#[derive(Clone)]
pub(crate) struct Media {
    state: Arc<Mutex<State>>,
    frames: broadcast::Sender<OutgoingFrame>,
    microphone: Arc<MicrophoneStatus>,
}

/// What a microphone shares without the lock.
pub(crate) struct MicrophoneStatus {
    pub(crate) is_muted: AtomicBool,
    pub(crate) activity: Activity,
}

struct State {
    settings: Settings,
    rooms: BTreeMap<u64, Room>,
    /// `None` while the driver is used by hand, without a client.
    view: Option<ClientView>,
    router: Router,
    /// The number of the latest microphone, and whether it is still open.
    microphone: (u64, bool),
    timeline: Timeline,
    #[cfg(feature = "sdk")]
    unread: std::collections::VecDeque<crate::VoiceFrame>,
}

struct Room {
    plan: watch::Sender<Plan>,
    publishers: BTreeSet<Speaker>,
}

/// What the client said when it was last asked.
#[derive(Default)]
struct ClientView {
    realm_room: Option<u64>,
    distances: Distances,
    peer_count: usize,
    /// `None` if it is to be asked again at the next chance.
    taken_at: Option<Instant>,
}

impl Media {
    pub(crate) fn new() -> Self {
        let state = State {
            settings: Settings::new(),
            rooms: BTreeMap::new(),
            view: None,
            router: Router::default(),
            microphone: (0, false),
            timeline: Timeline::default(),
            #[cfg(feature = "sdk")]
            unread: std::collections::VecDeque::new(),
        };
        let activity = Activity::new(Instant::now());
        Self {
            state: Arc::new(Mutex::new(state)),
            frames: broadcast::Sender::new(MAX_UNSENT_FRAMES),
            microphone: Arc::new(MicrophoneStatus { is_muted: false.into(), activity }),
        }
    }

    pub(crate) fn open_room(&self, room: u64) -> RoomMedia {
        let (sender, plan) = watch::channel(Plan::default());
        let mut state = self.lock();
        state.rooms.insert(room, Room { plan: sender, publishers: BTreeSet::new() });
        state.replan();
        RoomMedia { media: self.clone(), room, plan, frames: self.frames.subscribe() }
    }

    /// Learns from the client which room is the realm's, who is near and who is blocked.
    /// `connections` are the driver's, with their serial numbers.
    pub(crate) fn follow(
        &self,
        client: &Client,
        mut connections: impl Iterator<Item = (ConnectionId, u64)>,
    ) {
        let state = &mut *self.lock();
        let view = state.view.get_or_insert_default();
        if !state.settings.is_on {
            return;
        }
        let realm_room = connections.find(|&(id, _)| client.room_of(id) == Some(RoomKind::Realm));
        let (realm_room, peer_count) = (realm_room.map(|room| room.1), client.peers().len());
        let is_current = (view.realm_room, view.peer_count) == (realm_room, peer_count)
            && view.taken_at.is_some_and(|at| at.elapsed() < DISTANCE_INTERVAL)
            && !state.router.heard().filter_map(Speaker::address).any(|a| client.is_silenced(a));
        if !is_current {
            let publishers = state.rooms.values().flat_map(|room| &room.publishers);
            let distances = hearing::distances(client, publishers.filter_map(Speaker::address));
            let taken_at = Some(Instant::now());
            *view = ClientView { realm_room, distances, peer_count, taken_at };
            state.replan();
        }
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Settings) -> T) -> T {
        look(&self.lock().settings)
    }

    pub(crate) fn change(&self, change: impl FnOnce(&mut Settings)) {
        let mut state = self.lock();
        change(&mut state.settings);
        self.microphone.is_muted.store(state.settings.is_muted, Ordering::Relaxed);
        state.replan();
    }

    pub(crate) fn with_router<T>(&self, act: impl FnOnce(&mut Router) -> T) -> T {
        act(&mut self.lock().router)
    }

    pub(crate) fn microphone_status(&self) -> &Arc<MicrophoneStatus> {
        &self.microphone
    }

    /// Returns the number under which the new microphone sends.
    pub(crate) fn open_microphone(&self) -> u64 {
        let mut state = self.lock();
        state.microphone = (state.microphone.0 + 1, true);
        state.replan();
        state.microphone.0
    }

    pub(crate) fn close_microphone(&self, id: u64) {
        let mut state = self.lock();
        state.microphone.1 &= state.microphone.0 != id;
        state.replan();
    }

    /// Takes a microphone's next 20 ms, which are `None` if there is nothing to send.
    pub(crate) fn send(&self, id: u64, now: Instant, frame: Option<OutgoingFrame>) {
        let mut state = self.lock();
        if state.microphone.0 == id
            && let Some(frame) = state.timeline.stamp(now, frame)
        {
            _ = self.frames.send(frame);
        }
    }

    #[cfg(feature = "sdk")]
    pub(crate) fn poll_frame(&self) -> Option<crate::VoiceFrame> {
        self.lock().unread.pop_front()
    }

    pub(super) fn close_room(&self, room: u64) {
        let mut state = self.lock();
        state.rooms.remove(&room);
        state.router.close_room(room);
        state.replan();
    }

    pub(super) fn set_publishers(&self, room: u64, all: impl IntoIterator<Item = Speaker>) {
        let publishers = all.into_iter().take(MAX_PUBLISHERS).collect();
        self.edit_publishers(room, |old| std::mem::replace(old, publishers) != *old);
    }

    /// `edit` returns whether it changed anything.
    pub(super) fn edit_publishers(
        &self,
        room: u64,
        edit: impl FnOnce(&mut BTreeSet<Speaker>) -> bool,
    ) {
        let mut state = self.lock();
        if state.rooms.get_mut(&room).is_some_and(|room| edit(&mut room.publishers)) {
            state.view.iter_mut().for_each(|view| view.taken_at = None);
            state.replan();
        }
    }

    pub(super) fn receive(&self, room: u64, speaker: &Speaker, packet: IncomingPacket<'_>) {
        let mut state = self.lock();
        let _is_played = state.router.receive(room, speaker, packet);
        #[cfg(feature = "sdk")]
        if let (true, Some(speaker), super::Payload::Pcm(samples)) =
            (_is_played, speaker.address(), packet.payload)
        {
            if state.unread.len() == MAX_UNREAD_FRAMES {
                state.unread.pop_front();
            }
            state.unread.push_back(crate::VoiceFrame { speaker, samples: samples.to_vec() });
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Decides afresh who is heard, and tells each room what has changed for it.
    fn replan(&mut self) {
        let Self { settings, rooms, view, router, .. } = self;
        let publishers: BTreeSet<_> = rooms.values().flat_map(|room| &room.publishers).collect();
        let distances = view.as_ref().map(|view| &view.distances);
        let heard = settings.choose(publishers.into_iter(), distances, |who| router.hears(who));
        for (&serial, room) in rooms.iter() {
            let is_carrier = settings.speaks_in_every_room
                || view.as_ref().is_none_or(|view| view.realm_room == Some(serial));
            let microphone = match (is_carrier && self.microphone.1, settings.is_muted) {
                (false, _) => MicrophoneState::Absent,
                (true, true) => MicrophoneState::Muted,
                (true, false) => MicrophoneState::Live,
            };
            let here = heard.keys().filter(|speaker| room.publishers.contains(speaker));
            let plan = Plan { microphone, subscriptions: here.cloned().collect() };
            room.plan.send_if_modified(|old| std::mem::replace(old, plan) != *old);
        }
        router.set_heard(heard);
    }
}
