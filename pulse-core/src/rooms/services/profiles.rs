//! Fetches profiles from a service, many in one request, and backs off while it fails.
//!
//! Who is wanted, and when to ask again for a profile that the service lacks, is the client's to say.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde_json::json;

use crate::profile::Profile;
use crate::rooms::context::{Context, Input};
use crate::rooms::transport::Fetch;
use crate::rooms::{Part, ProfileService, RoomError, Rooms, RoomsStatus};
use crate::{Address, Instant};

/// Ordinary profiles then fit one answer with room to spare.
const MAX_BATCH: usize = 100;
const MAX_REQUESTS: usize = 4;
/// How long a batch that is not full waits for more. A crowd arrives over several of a server's ticks.
const GATHER_TIME: Duration = Duration::from_millis(100);
/// While arrivals keep coming, such batches are this far apart.
const REQUEST_GAP: Duration = Duration::from_millis(500);
const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// What became of one wallet in a request.
#[derive(Debug)]
pub(crate) enum Fetched {
    Found(Box<Profile>),
    /// The service answered without it: a guest, a deployment under way or an error of its own.
    Missing,
    /// The service did not answer usably.
    Failed,
}

#[derive(Debug, Default)]
pub(super) struct ProfileFetcher {
    service: Option<ProfileService>,
    /// The wallets to ask for, each once, the longest waiting first. They are present peers.
    queue: VecDeque<Address>,
    /// When the queue is sent even if it does not fill a batch.
    gather_until: Instant,
    last_sent: Instant,
    requests: Vec<(Fetch, Vec<Address>)>,
    failures: u32,
    backoff_until: Instant,
    results: VecDeque<(Address, Fetched)>,
}

impl ProfileFetcher {
    pub(super) fn handle(&mut self, cx: &mut Context, input: Input<'_>) {
        for index in (0..self.requests.len()).rev() {
            let Some(answer) = self.requests[index].0.handle_unparsed(cx, input) else { continue };
            let (_, asked) = self.requests.remove(index);
            match answer.and_then(|body| read(&body, &asked)) {
                Ok(mut found) => {
                    self.failures = 0;
                    let mut outcome =
                        |it| found.remove(&it).map_or(Fetched::Missing, Fetched::Found);
                    self.results.extend(asked.into_iter().map(|it| (it, outcome(it))));
                }
                Err(error) => {
                    self.back_off(cx, error);
                    self.results.extend(asked.into_iter().map(|it| (it, Fetched::Failed)));
                }
            }
        }
    }

    /// Requests that were under way together fail together, and count once.
    fn back_off(&mut self, cx: &mut Context, error: RoomError) {
        if cx.now >= self.backoff_until {
            let pause = (FIRST_BACKOFF * (1 << self.failures.min(5))).min(LONGEST_BACKOFF);
            self.failures = self.failures.saturating_add(1);
            self.backoff_until = cx.retry(Part::Profiles, error, pause);
        }
    }

    pub(super) fn retry(&mut self) {
        self.backoff_until = Instant::START;
    }

    pub(super) fn send_due(&mut self, cx: &mut Context) {
        while self.next_request().is_some_and(|due| due <= cx.now)
            && let Some(service) = &self.service
        {
            let count = self.queue.len().min(self.batch_size());
            let ids: Vec<_> = self.queue.drain(..count).collect();
            self.requests.push((Fetch::post(cx, &service.0, &json!({ "ids": ids })), ids));
            self.last_sent = cx.now;
        }
    }

    /// Each failure halves it, in case the answer was too large or too slow to make.
    fn batch_size(&self) -> usize {
        (MAX_BATCH >> self.failures.min(3)).max(1)
    }

    /// A failing service gets one request at a time.
    fn next_request(&self) -> Option<Instant> {
        let has_slot = self.requests.len() < if self.is_failing() { 1 } else { MAX_REQUESTS };
        let is_full = self.queue.len() >= self.batch_size();
        let gathered = if is_full { Instant::START } else { self.gather_until };
        (has_slot && !self.queue.is_empty()).then_some(gathered.max(self.backoff_until))
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.requests.iter().map(|(fetch, _)| fetch.deadline()).chain(self.next_request()).min()
    }

    pub(super) fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub(super) fn describe(&self, status: &mut RoomsStatus) {
        status.profile_service = self.service.iter().map(|it| it.0.to_string()).collect();
        let asked: usize = self.requests.iter().map(|(_, asked)| asked.len()).sum();
        status.profiles_pending = self.queue.len() + asked;
    }
}

/// The profiles of those who were asked for. An entry that cannot be used costs only itself.
fn read(body: &[u8], asked: &[Address]) -> Result<BTreeMap<Address, Box<Profile>>, RoomError> {
    let list = str::from_utf8(body).ok().filter(|text| text.trim_start().starts_with('['));
    let list = list.and_then(|text| Profile::list_from_json(text).ok());
    let entries = list.ok_or(RoomError::Protocol("an answer that is not a list of profiles"))?;
    let wanted = entries.flatten().filter(|(owner, _)| asked.contains(owner));
    Ok(crate::gather(wanted.map(|(owner, profile)| (owner, Box::new(profile)))))
}

/// What [`Client`](crate::Client) needs, which owns the profiles.
impl Rooms {
    /// Returns whether that is a change, which forgets every wallet that waits.
    pub(crate) fn set_profile_service(&mut self, service: Option<&ProfileService>) -> bool {
        let fetcher = &mut self.services.profiles;
        let is_change = fetcher.service.as_ref() != service;
        if is_change {
            fetcher.requests.iter().for_each(|(fetch, _)| fetch.close(&mut self.cx));
            *fetcher = ProfileFetcher { service: service.cloned(), ..ProfileFetcher::default() };
        }
        is_change
    }

    /// Asks for a profile that is not already asked for. [`Self::poll_fetched`] gives the outcome.
    pub(crate) fn fetch_profile(&mut self, now: Instant, address: Address) {
        let fetcher = &mut self.services.profiles;
        if fetcher.queue.is_empty() {
            fetcher.gather_until = (now + GATHER_TIME).max(fetcher.last_sent + REQUEST_GAP);
        }
        fetcher.queue.push_back(address);
    }

    /// Returns whether the wallet was still waiting to be sent, so will have no outcome.
    pub(crate) fn cancel_profile_fetch(&mut self, address: Address) -> bool {
        let queue = &mut self.services.profiles.queue;
        queue.iter().position(|&it| it == address).and_then(|place| queue.remove(place)).is_some()
    }

    pub(crate) fn poll_fetched(&mut self) -> Option<(Address, Fetched)> {
        let (address, mut fetched) = self.services.profiles.results.pop_front()?;
        if let (Fetched::Found(profile), Some(realm)) = (&mut fetched, self.realm()) {
            profile.base_url.clone_from(&realm.content_url);
        }
        Some((address, fetched))
    }
}
