//! Whom we hear, and how loud.

use std::collections::{BTreeMap, BTreeSet};

use pulse_core::{Address, Client};

use super::Speaker;
use crate::voice::Gains;

pub(crate) const MAX_HEARD: usize = 64;
/// Of those, so that streamers cannot crowd out players.
const MAX_STREAMERS: usize = 8;
/// The distances below are the Unity client's, in metres at this range, and scale with it.
const DEFAULT_RANGE: f32 = 16.0;
const FULL_GAIN_WITHIN: f32 = 3.0;
const HALF_GAIN_AT: f32 = 8.0;
/// The two differ, so that a player at the edge is not subscribed to over and over.
const SUBSCRIBE_WITHIN: f32 = 18.0;
const KEEP_WITHIN: f32 = 22.0;

/// What the application has chosen.
pub(crate) struct Settings {
    /// Nothing is received until the application has asked for voice.
    pub(crate) is_on: bool,
    pub(crate) is_muted: bool,
    pub(crate) speaks_in_every_room: bool,
    pub(crate) range: f32,
    pub(crate) volumes: BTreeMap<Speaker, f32>,
    pub(crate) muted: BTreeSet<Speaker>,
}

/// The players whom the client lets us hear, with their distance. That is infinite if it is unknown.
pub(super) type Distances = BTreeMap<Address, f32>;

/// Looks at the client's peers, and at `others` who publish audio but may have no avatar.
pub(super) fn distances(client: &Client, others: impl Iterator<Item = Address>) -> Distances {
    let here = client.session().outbound().state().map(|state| state.position);
    let distance = |address| {
        let (here, there) = (here?, client.peer(address)?.state()?.position);
        Some(here.iter().zip(there).map(|(a, b)| (a - b) * (a - b)).sum::<f32>().sqrt())
    };
    (client.peers().map(|peer| peer.address()).chain(others))
        .filter(|&address| !client.is_silenced(address) && Some(address) != client.address())
        .map(|address| (address, distance(address).unwrap_or(f32::INFINITY)))
        .collect()
}

impl Settings {
    pub(super) fn new() -> Self {
        Self {
            is_on: false,
            is_muted: false,
            speaks_in_every_room: false,
            range: DEFAULT_RANGE,
            volumes: BTreeMap::new(),
            muted: BTreeSet::new(),
        }
    }

    pub(crate) fn distance_gain(&self, metres: f32) -> f32 {
        let fade = |from: f32, to: f32| ((to - self.scale(metres)) / (to - from)).clamp(0.0, 1.0);
        (fade(FULL_GAIN_WITHIN, HALF_GAIN_AT) + fade(HALF_GAIN_AT, DEFAULT_RANGE)) / 2.0
    }

    /// Chooses among `publishers`. A driver with no client has no `distances`, and hears all.
    pub(super) fn choose<'a>(
        &self,
        publishers: impl Iterator<Item = &'a Speaker>,
        distances: Option<&Distances>,
        is_heard: impl Fn(&Speaker) -> bool,
    ) -> BTreeMap<Speaker, Gains> {
        let (mut candidates, mut streamers) = (Vec::new(), 0);
        for speaker in publishers.filter(|speaker| self.is_on && !self.muted.contains(speaker)) {
            let distance = match (speaker, distances) {
                (Speaker::Player(address), Some(distances)) => distances.get(address).copied(),
                (Speaker::Player(_), None) => Some(0.0),
                (Speaker::Streamer(_), _) => {
                    streamers += 1;
                    (streamers <= MAX_STREAMERS).then_some(f32::NEG_INFINITY)
                }
            };
            let Some(distance) = distance else { continue };
            let is_heard = is_heard(speaker);
            let reach = if is_heard { KEEP_WITHIN } else { SUBSCRIBE_WITHIN };
            if self.scale(distance) <= reach {
                // Those who are heard keep the same lead at the edge of a crowd as at that of the range.
                candidates.push((distance / reach, !is_heard, speaker, distance));
            }
        }
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let chosen = candidates.into_iter().take(MAX_HEARD).map(|(.., speaker, distance)| {
            let volume = self.volumes.get(speaker).copied().unwrap_or(1.0);
            (speaker.clone(), Gains { volume, fade: self.distance_gain(distance) })
        });
        chosen.collect()
    }

    /// The distance that sounds the same at the default range.
    fn scale(&self, metres: f32) -> f32 {
        let scaled = metres * DEFAULT_RANGE / self.range;
        match scaled {
            _ if self.range.is_infinite() => 0.0,
            _ if scaled.is_nan() => f32::INFINITY,
            _ => scaled,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(number: usize) -> Address {
        format!("0xabc{number:037x}").parse().expect("an address")
    }

    /// The numbers of the players who are heard at these distances.
    fn heard(range: f32, metres: &[f32], before: &[usize]) -> Vec<usize> {
        let settings = Settings { is_on: true, range, ..Settings::new() };
        let distances = (0..).map(address).zip(metres.iter().copied()).collect();
        let all: Vec<Speaker> = (0..=metres.len()).map(|number| address(number).into()).collect();
        let was_heard = |speaker: &Speaker| before.iter().any(|&number| all[number] == *speaker);
        let chosen = settings.choose(all.iter(), Some(&distances), was_heard);
        (0..all.len()).filter(|&number| chosen.contains_key(&all[number])).collect()
    }

    #[test]
    fn players_are_taken_within_18_m_and_kept_to_22() {
        let metres = [17.9, 18.1, 21.9, 22.1, f32::INFINITY];
        assert_eq!(heard(16.0, &metres, &[]), [0]);
        assert_eq!(heard(16.0, &metres, &[0, 1, 2, 3, 4]), [0, 1, 2]);
        assert_eq!(heard(32.0, &metres, &[]), [0, 1, 2, 3]);
        // The sixth has no distance, as one who is blocked.
        assert_eq!(heard(f32::INFINITY, &metres, &[5]), [0, 1, 2, 3, 4]);
        assert_eq!(heard(0.0, &[0.0, 1.0], &[0]), [0; 0]);
    }

    #[test]
    fn of_a_crowd_the_nearest_are_heard() {
        let metres: Vec<_> = (0..100).map(|number| 10.0 - number as f32 / 10.0).collect();
        assert_eq!(heard(16.0, &metres, &[]), Vec::from_iter(36..100));
    }

    #[test]
    fn the_curve_is_unitys() {
        let gains = [0.0, 3.0, 8.0, 12.0, 16.0, 99.0, f32::NAN];
        let gains = gains.map(|metres| Settings::new().distance_gain(metres));
        assert_eq!(gains, [1.0, 1.0, 0.5, 0.25, 0.0, 0.0, 0.0]);
    }
}
