//! Times a bot's movement on its way through Pulse to another bot.

use std::collections::VecDeque;
use std::time::Duration;

use pulse_client::Instant;

/// About ten seconds of sends.
const MAX_SENT: usize = 100;
/// In metres: more than Pulse rounds a position by, and less than a bot walks between two sends.
const TOLERANCE: f32 = 0.06;

/// Matches the positions that one bot sent with those that another has decoded.
#[derive(Default)]
pub(super) struct LatencyProbe {
    sent: VecDeque<(Instant, [f32; 3])>,
    last_sent: Option<[f32; 3]>,
    last_seen: Option<[f32; 3]>,
}

impl LatencyProbe {
    pub(super) fn note_sent(&mut self, now: Instant, position: [f32; 3]) {
        if self.last_sent.replace(position) != Some(position) {
            if self.sent.len() == MAX_SENT {
                self.sent.pop_front();
            }
            self.sent.push_back((now, position));
        }
    }

    /// Takes where the observer has the sender, and gives the latency if that is a new step.
    pub(super) fn note_seen(&mut self, now: Instant, seen: Option<[f32; 3]>) -> Option<Duration> {
        // A first sighting is of wherever the sender last went, however long ago.
        let before = std::mem::replace(&mut self.last_seen, seen)?;
        let [x, _, z] = seen.filter(|&seen| seen != before)?;
        let is_match = |(_, sent): &(_, [f32; 3])| (sent[0] - x).hypot(sent[2] - z) < TOLERANCE;
        let index = self.sent.iter().rposition(is_match)?;
        self.sent.drain(..=index).next_back().map(|(sent_at, _)| now - sent_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_is_timed_once_from_its_first_send() {
        let at = |ms| Instant::START + Duration::from_millis(ms);
        let mut probe = LatencyProbe::default();
        for (ms, x) in [(0, 1.0), (100, 1.15), (200, 1.3), (300, 1.3)] {
            probe.note_sent(at(ms), [x, 0.0, 8.0]);
        }
        let timed = [(310, 1.0), (320, 1.13), (330, 1.13), (340, 5.0), (350, 1.32)]
            .map(|(ms, x)| probe.note_seen(at(ms), Some([x, 0.0, 8.0])).map(|it| it.as_millis()));
        assert_eq!(timed, [None, Some(220), None, None, Some(150)]);
    }
}
