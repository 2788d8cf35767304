//! Each peer's profile: the version that is wanted, whom to ask and when, and what is held.

mod lookup;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use self::lookup::Lookup;
use crate::profile::{Profile, ProfileRequest};
use crate::rooms::{Fetched, ProfileService};
use crate::{Address, Instant};

/// How many profiles are kept of players who have left or have yet to come.
const MAX_ABSENT: usize = 2048;
/// A newcomer's room may not carry data yet. Its announcement says that it does, and one that
/// announces nothing is asked after this long.
const NEWCOMER_DELAY: Duration = Duration::from_millis(500);

/// Where a client looks for profiles, besides asking the peers who share a room with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProfileSource {
    /// The lambdas service that the realm names, if it names one.
    #[default]
    Realm,
    /// This service, in every realm.
    Service(ProfileService),
    /// No service. The application answers [`Event::ProfileNeeded`](crate::Event::ProfileNeeded).
    Application,
}

/// Where a profile came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    Application,
    Service,
    /// The peer itself, through a room.
    Peer,
    /// The peer, before it left or rejoined. It may have restarted with another profile since,
    /// and with any version.
    EarlierStay,
}

/// Something to do about a profile.
#[derive(Debug, PartialEq)]
pub(super) enum Action {
    /// Tell the application to fetch at least this version.
    Report { address: Address, version: u32 },
    /// Ask the service. [`Profiles::handle_fetched`] takes the outcome.
    LookUp(Address),
    /// Ask the peer, if it shares a room with us. `attempt` counts from 0.
    Ask { address: Address, version: u32, attempt: u32 },
}

#[derive(Debug, Default)]
struct Entry {
    held: Option<(Arc<Profile>, Origin)>,
    /// The highest version announced in this stay.
    wanted: u32,
    /// The version that the application was last told to fetch.
    reported: Option<u32>,
    lookup: Lookup,
    look_up_at: Option<Instant>,
    /// The last announced and held versions whose disagreement made us ask again.
    doubted: Option<(u32, u32)>,
    request: ProfileRequest,
    /// When the peer's room can be expected to carry a request.
    is_reachable_from: Instant,
    ask_at: Option<Instant>,
    /// Its key in [`Profiles::absent`], while the player is not here.
    absence: Option<u64>,
}

impl Entry {
    fn is_behind(&self) -> bool {
        self.held.as_ref().is_none_or(|(held, _)| held.version < self.wanted)
    }

    fn should_ask(&self) -> bool {
        self.is_behind() || matches!(self.held, Some((_, Origin::EarlierStay)))
    }

    /// What a peer says of itself is unchecked, so the service's copy is worth having as well.
    fn should_look_up(&self) -> bool {
        let is_unchecked = matches!(self.held, Some((_, Origin::Peer | Origin::EarlierStay)));
        self.absence.is_none()
            && (self.is_behind() || is_unchecked && self.lookup.may_have(self.wanted))
    }

    /// Whether a profile from `origin` should replace the one that is held.
    fn takes(&self, version: u32, origin: Origin) -> bool {
        let Some((held, from)) = &self.held else { return true };
        match (from, origin) {
            (Origin::EarlierStay, _) => true,
            (Origin::Service, Origin::Peer) | (Origin::Application, Origin::Service) => {
                version > held.version
            }
            _ => version >= held.version,
        }
    }

    /// Starts the requests afresh, and lets any answer replace what the peer has sent before.
    fn ask_anew(&mut self) {
        self.request = ProfileRequest::default();
        if let Some((_, origin @ Origin::Peer)) = &mut self.held {
            *origin = Origin::EarlierStay;
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Profiles {
    entries: BTreeMap<Address, Entry>,
    /// The absent players whose profiles are kept, the oldest first.
    absent: BTreeMap<u64, Address>,
    absences: u64,
    /// Those of whom the application may have to be told. That waits for the next turn, by which a
    /// join and the version that follows it have both come.
    unreported: BTreeSet<Address>,
    to_ask: BTreeSet<(Instant, Address)>,
    to_look_up: BTreeSet<(Instant, Address)>,
    has_service: bool,
    /// The service's latest request failed, so nobody waits for the next.
    is_service_down: bool,
}

impl Profiles {
    /// A player has come. Returns the profile that is kept for them.
    pub(super) fn handle_join(&mut self, address: Address) -> Option<Arc<Profile>> {
        let entry = self.entries.entry(address).or_default();
        if let Some(absence) = entry.absence.take() {
            self.absent.remove(&absence);
        }
        (entry.wanted, entry.reported, entry.doubted) = (0, None, None);
        entry.lookup.start_stay();
        entry.ask_anew();
        let held = entry.held.as_ref().map(|(profile, _)| Arc::clone(profile));
        self.unreported.insert(address);
        self.plan_lookup(address);
        held
    }

    /// A player has gone. `was_cancelled` says that their lookup will have no outcome.
    pub(super) fn handle_leave(&mut self, address: Address, was_cancelled: bool) {
        self.unreported.remove(&address);
        self.schedule(address, None);
        let Some(entry) = self.entries.get_mut(&address) else { return };
        reschedule(&mut self.to_look_up, &mut entry.look_up_at, address, None);
        if was_cancelled {
            entry.lookup = Lookup::default();
        }
        if entry.held.is_some() || entry.lookup.is_pending() {
            self.keep_absent(address);
        } else {
            self.entries.remove(&address);
        }
    }

    /// There is another service now, or none. No lookup that was under way will have an outcome.
    pub(super) fn handle_service_change(&mut self, has_service: bool) {
        (self.has_service, self.is_service_down) = (has_service, false);
        self.entries.values_mut().for_each(|entry| entry.lookup = Lookup::default());
        let present = self.entries.iter().filter(|(_, entry)| entry.absence.is_none());
        for address in present.map(|(&address, _)| address).collect::<Vec<_>>() {
            self.unreported.insert(address);
            self.plan_lookup(address);
        }
    }

    /// Takes the outcome of a lookup. Returns the profile in it, unless a better one is held.
    pub(super) fn handle_fetched(
        &mut self,
        now: Instant,
        address: Address,
        fetched: Fetched,
    ) -> Option<Arc<Profile>> {
        self.is_service_down = matches!(fetched, Fetched::Failed);
        let entry = self.entries.get_mut(&address)?;
        entry.lookup.finish(now, &fetched);
        let is_present = entry.absence.is_none();
        let profile = match fetched {
            Fetched::Found(profile) => self.handle_profile(address, *profile, Origin::Service),
            Fetched::Missing | Fetched::Failed => None,
        };
        if is_present {
            self.unreported.insert(address);
            self.plan_lookup(address);
            self.replan_ask(address);
        }
        profile
    }

    /// A player has joined a room of ours, so can be asked. `may_have_restarted` says that this
    /// was more than a step into another scene.
    pub(super) fn handle_room_join(
        &mut self,
        now: Instant,
        address: Address,
        may_have_restarted: bool,
    ) {
        let Some(entry) = self.entries.get_mut(&address) else { return };
        entry.request = ProfileRequest::default();
        if may_have_restarted {
            entry.doubted = None;
            entry.ask_anew();
        }
        self.ask_from(address, now + NEWCOMER_DELAY);
    }

    /// A player has announced a version, through any transport.
    pub(super) fn handle_version(&mut self, now: Instant, address: Address, version: u32) {
        let Some(entry) = self.entries.get_mut(&address) else { return };
        if version > entry.wanted {
            entry.wanted = version;
            entry.lookup.start_version();
            self.unreported.insert(address);
        }
        // What is held may be the late answer of a device that this one has replaced. Some clients
        // always announce less than they hold, so each disagreement is asked about only once.
        if let Some((held, Origin::Peer)) = &entry.held
            && version < held.version
            && entry.doubted.replace((version, held.version)) != Some((version, held.version))
        {
            entry.ask_anew();
        }
        self.plan_lookup(address);
        self.ask_from(address, now);
    }

    /// Takes a profile, whether or not its player is here. Returns it unless a better one is held.
    pub(super) fn handle_profile(
        &mut self,
        address: Address,
        profile: Profile,
        origin: Origin,
    ) -> Option<Arc<Profile>> {
        if !self.entries.contains_key(&address) {
            self.keep_absent(address);
        }
        let entry =
            self.entries.get_mut(&address).filter(|entry| entry.takes(profile.version, origin))?;
        let profile = Arc::new(profile);
        entry.held = Some((Arc::clone(&profile), origin));
        if !entry.should_ask() {
            entry.request = ProfileRequest::default();
            self.schedule(address, None);
        }
        self.plan_lookup(address);
        Some(profile)
    }

    pub(super) fn poll_action(&mut self, now: Instant) -> Option<Action> {
        if let Some(&(_, address)) = self.to_look_up.first().filter(|(at, _)| *at <= now) {
            let entry = self.entries.get_mut(&address)?;
            reschedule(&mut self.to_look_up, &mut entry.look_up_at, address, None);
            entry.lookup.begin(now, self.is_service_down);
            self.replan_ask(address);
            return Some(Action::LookUp(address));
        }
        while let Some(address) = self.unreported.pop_first() {
            if let Some(entry) = self.entries.get_mut(&address)
                && entry.is_behind()
                && entry.reported < Some(entry.wanted)
                && (!self.has_service || self.is_service_down || entry.lookup.has_fallen_short())
            {
                entry.reported = Some(entry.wanted);
                return Some(Action::Report { address, version: entry.wanted });
            }
        }
        let &(_, address) = self.to_ask.first().filter(|(at, _)| *at <= now)?;
        self.schedule(address, None);
        let entry = self.entries.get_mut(&address)?;
        let (version, attempt) = (entry.wanted, entry.request.note_sent(now, entry.wanted));
        self.ask_from(address, now);
        Some(Action::Ask { address, version, attempt })
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let report = (!self.unreported.is_empty()).then_some(Instant::START);
        let firsts = [&self.to_ask, &self.to_look_up].map(|queue| queue.first().map(|&(at, _)| at));
        report.or(firsts.into_iter().flatten().min())
    }

    /// Schedules the next request, if one is called for, at `earliest` or as soon after as is allowed.
    fn ask_from(&mut self, address: Address, earliest: Instant) {
        let Some(entry) = self.entries.get_mut(&address) else { return };
        entry.is_reachable_from = earliest;
        let allowed = entry.request.next_attempt(entry.wanted).filter(|_| entry.should_ask());
        let earliest = earliest.max(entry.lookup.holds_requests_until());
        self.schedule(address, allowed.map(|allowed| allowed.max(earliest)));
    }

    /// Moves a request that is scheduled, now that the lookup has begun or ended.
    fn replan_ask(&mut self, address: Address) {
        if let Some(entry) = self.entries.get(&address).filter(|entry| entry.ask_at.is_some()) {
            self.ask_from(address, entry.is_reachable_from);
        }
    }

    fn schedule(&mut self, address: Address, at: Option<Instant>) {
        if let Some(entry) = self.entries.get_mut(&address) {
            reschedule(&mut self.to_ask, &mut entry.ask_at, address, at);
        }
    }

    fn plan_lookup(&mut self, address: Address) {
        if let Some(entry) = self.entries.get_mut(&address) {
            let at = entry.lookup.next().filter(|_| self.has_service && entry.should_look_up());
            reschedule(&mut self.to_look_up, &mut entry.look_up_at, address, at);
        }
    }

    fn keep_absent(&mut self, address: Address) {
        self.absences += 1;
        self.entries.entry(address).or_default().absence = Some(self.absences);
        self.absent.insert(self.absences, address);
        if self.absent.len() > MAX_ABSENT
            && let Some((_, oldest)) = self.absent.pop_first()
        {
            self.entries.remove(&oldest);
        }
    }
}

/// Moves a wallet in a queue of deadlines. `held` is the entry's own note of its place there.
fn reschedule(
    queue: &mut BTreeSet<(Instant, Address)>,
    held: &mut Option<Instant>,
    address: Address,
    at: Option<Instant>,
) {
    if let Some(before) = std::mem::replace(held, at) {
        queue.remove(&(before, address));
    }
    queue.extend(at.map(|at| (at, address)));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wallet(number: usize) -> Address {
        Address::from_bytes(std::array::from_fn(|byte| (number >> (8 * (byte % 2))) as u8))
    }

    #[test]
    fn only_absent_players_are_forgotten_and_the_oldest_first() {
        let mut profiles = Profiles::default();
        profiles.handle_join(wallet(0));
        for number in 0..MAX_ABSENT + 2 {
            profiles.handle_profile(wallet(number), Profile::new("Ada"), Origin::Application);
        }
        assert_eq!(profiles.entries.len(), MAX_ABSENT + 1);
        let kept = [0, 1, 2].map(|number| profiles.handle_join(wallet(number)).is_some());
        assert_eq!(kept, [true, false, true]);
    }

    #[test]
    fn an_older_version_replaces_only_a_profile_of_an_earlier_stay() {
        let version = |version| {
            let mut profile = Profile::new("Ada");
            profile.version = version;
            profile
        };
        for (origin, is_replaced) in [(Origin::Peer, true), (Origin::Application, false)] {
            let (mut profiles, ada) = (Profiles::default(), wallet(1));
            profiles.handle_join(ada);
            profiles.handle_profile(ada, version(5), origin);
            assert_eq!(profiles.handle_profile(ada, version(1), Origin::Peer), None);
            profiles.handle_leave(ada, false);
            profiles.handle_join(ada);
            assert_eq!(
                profiles.handle_profile(ada, version(1), Origin::Peer).is_some(),
                is_replaced
            );
        }
    }
}
