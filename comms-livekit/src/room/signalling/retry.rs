//! When and where to try again after a connection is lost.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use livekit_protocol::RegionSettings;

pub(super) const MAX_ATTEMPTS: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(7);
const MAX_REGIONS: usize = 4;
const MAX_URL_BYTES: usize = 512;

pub(super) struct Retry {
    /// The URL that the application gave.
    home: String,
    current: String,
    /// The other URLs, in the order in which to try them.
    others: VecDeque<String>,
    attempts: u32,
    random: DefaultHasher,
}

impl Retry {
    pub(super) fn new(home: String, seed: u64) -> Self {
        let mut random = DefaultHasher::new();
        seed.hash(&mut random);
        Self { current: home.clone(), home, others: VecDeque::new(), attempts: 0, random }
    }

    pub(super) fn url(&self) -> &str {
        &self.current
    }

    pub(super) fn is_home(&self) -> bool {
        self.current == self.home
    }

    /// Takes the regions that a leave lists, nearest first. The token will be sent to them, so
    /// one without TLS is skipped unless the application's own URL had none.
    pub(super) fn set_regions(&mut self, settings: RegionSettings) {
        let allows_plain = !has_scheme(&self.home, ["wss", "https"]);
        let urls = settings.regions.into_iter().map(|region| region.url).filter(|url| {
            let is_allowed = has_scheme(url, ["wss", "https"])
                || allows_plain && has_scheme(url, ["ws", "http"]);
            is_allowed && url.len() <= MAX_URL_BYTES
        });
        self.others.clear();
        for url in urls.take(MAX_REGIONS).chain([self.home.clone()]) {
            if url != self.current && !self.others.contains(&url) {
                self.others.push_back(url);
            }
        }
    }

    /// Moves on to the next URL, if there is more than one.
    pub(super) fn rotate(&mut self) {
        if let Some(next) = self.others.pop_front() {
            self.others.push_back(std::mem::replace(&mut self.current, next));
        }
    }

    pub(super) fn reset(&mut self) {
        self.attempts = 0;
    }

    /// The pause before the next attempt, or `None` if there have been enough. It doubles each
    /// time, less up to a quarter so that a room does not return all at once. A server that
    /// `invited` us back is not kept waiting the first time.
    pub(super) fn next_pause(&mut self, invited: bool) -> Option<Duration> {
        if self.attempts == MAX_ATTEMPTS {
            return None;
        }
        let full = match self.attempts {
            0 if invited => Duration::ZERO,
            attempts => (FIRST_PAUSE * 2u32.pow(attempts)).min(LONGEST_PAUSE),
        };
        self.attempts += 1;
        self.attempts.hash(&mut self.random);
        Some(full - full * u32::from(self.random.finish() as u8) / 1024)
    }
}

fn has_scheme(url: &str, schemes: [&str; 2]) -> bool {
    let scheme = url.split_once("://").unwrap_or_default().0;
    schemes.iter().any(|known| scheme.eq_ignore_ascii_case(known))
}
