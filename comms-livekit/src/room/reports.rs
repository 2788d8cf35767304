//! Turns what a backend learns into the inputs that this room's application asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use pulse_core::link::Delivery;
use pulse_core::rooms::io::RoomInput;

use super::signalling::io::Data;
use super::signalling::roster::{MAX_CROWD, MAX_CROWD_METADATA_BYTES};
use crate::queues::{Overflow, Reporter};

/// How often to call [`Reports::flush`] while it has news left.
pub(super) const FLUSH_INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct Reports {
    /// Set in a room with topics.
    crowd: Option<Crowd>,
    tells_delivery: bool,
}

/// The roster of a large room would overflow the application's queue. So its news waits here, where
/// only the latest about each participant is kept.
#[derive(Default)]
struct Crowd {
    told: BTreeSet<String>,
    /// The metadata of those who came or changed it, and `None` for those who left.
    untold: BTreeMap<String, Option<String>>,
}

impl Reports {
    pub(super) fn new(has_topics: bool) -> Self {
        Self { crowd: has_topics.then(Crowd::default), tells_delivery: false }
    }

    pub(super) fn tell_delivery(&mut self) {
        self.tells_delivery = true;
    }

    pub(super) fn data(&self, data: Data, reporter: &Reporter) -> Result<(), Overflow> {
        let Data { delivery, sender, topic, payload } = data;
        let bytes = payload.into();
        let input = match delivery {
            _ if self.crowd.is_some() => RoomInput::TopicData { sender, topic, bytes },
            Delivery::Unreliable if self.tells_delivery => {
                RoomInput::UnreliableData { sender, bytes }
            }
            _ => RoomInput::Data { sender, bytes },
        };
        reporter.report(delivery, input)
    }

    pub(super) fn news(&mut self, input: RoomInput, reporter: &Reporter) -> Result<(), Overflow> {
        match (input, &mut self.crowd) {
            (RoomInput::Participant { identity, mut metadata }, Some(crowd)) => {
                if metadata.len() > MAX_CROWD_METADATA_BYTES {
                    metadata = String::new();
                }
                let is_known =
                    crowd.told.contains(&identity) || crowd.untold.contains_key(&identity);
                if is_known || crowd.told.len() + crowd.untold.len() < 2 * MAX_CROWD {
                    crowd.untold.insert(identity, Some(metadata));
                }
            }
            (RoomInput::ParticipantLeft(identity), Some(crowd)) => {
                if crowd.told.contains(&identity) {
                    crowd.untold.insert(identity, None);
                } else {
                    crowd.untold.remove(&identity);
                }
            }
            (input, _) => reporter.report(Delivery::Reliable, input)?,
        }
        Ok(())
    }

    /// Reports as much waiting news as leaves room for data.
    pub(super) fn flush(&mut self, reporter: &Reporter) -> Result<(), Overflow> {
        while let Some(crowd) = &mut self.crowd
            && reporter.has_room_to_spare()
            && let Some((identity, metadata)) = crowd.untold.pop_first()
        {
            let input = match metadata {
                Some(metadata) => {
                    crowd.told.insert(identity.clone());
                    RoomInput::Participant { identity, metadata }
                }
                None => {
                    crowd.told.remove(&identity);
                    RoomInput::ParticipantLeft(identity)
                }
            };
            reporter.report(Delivery::Reliable, input)?;
        }
        Ok(())
    }

    pub(super) fn has_news_left(&self) -> bool {
        self.crowd.as_ref().is_some_and(|crowd| !crowd.untold.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use pulse_core::rooms::io::ConnectionId;

    use super::*;
    use crate::inbox::{Inbox, Origin};

    #[test]
    fn a_crowd_that_is_not_read_leaves_room_for_data_and_is_told_as_it_stands() {
        let inbox = Arc::new(Inbox::new(None));
        let origin = Origin { id: ConnectionId::new(1), serial: 0 };
        let (_driver_end, task_end) = crate::queues::pair(origin, &inbox);
        let (mut reports, reporter) = (Reports::new(true), &task_end.reporter);
        for number in 0..3 * MAX_CROWD {
            let (identity, metadata) = (number.to_string(), "m".repeat(100));
            reports.news(RoomInput::Participant { identity, metadata }, reporter).unwrap();
            if let Some(earlier) = number.checked_sub(MAX_CROWD) {
                reports.news(RoomInput::ParticipantLeft(earlier.to_string()), reporter).unwrap();
            }
            reports.flush(reporter).unwrap();
        }
        let (sender, topic, payload) = ("ann".into(), "t".into(), vec![0; 2 << 20]);
        let data = Data { delivery: Delivery::Reliable, sender, topic, payload };
        reports.data(data, reporter).unwrap();

        let mut present = BTreeSet::new();
        while let Some(queued) = inbox.pop() {
            match queued.input {
                RoomInput::Participant { identity, .. } => assert!(present.insert(identity)),
                RoomInput::ParticipantLeft(identity) => assert!(present.remove(&identity)),
                other => assert!(matches!(other, RoomInput::TopicData { .. })),
            }
            drop(queued.share);
            reports.flush(reporter).unwrap();
        }
        assert!(present == (2 * MAX_CROWD..3 * MAX_CROWD).map(|n| n.to_string()).collect());
    }
}
