//! What a tracker has said so far, whichever protocol it speaks.

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::time::Duration;

use pulse_core::Instant;

use crate::bundle::{Bundle, Pose};
use crate::geometry::{Rotation, Vector};
use crate::layout::TrackerPlacement;

pub(super) const MAX_BUTTONS: usize = 256;
pub(super) const MAX_AXES: usize = 128;

/// A body or a tracker that has not been heard of for this long is lost.
pub(super) const SILENCE_LIMIT: Duration = Duration::from_millis(500);

/// Button changes kept between two updates. Past it, only each button's last state counts.
const MAX_CHANGES: usize = 1024;
const MAX_EVENTS: usize = 64;

/// No room is this many metres across, and the limit keeps all arithmetic on a pose finite.
const MAX_METRES: f64 = 1e4;

/// Something that is tracked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Body {
    /// The viewer's glasses.
    Head,
    /// The viewer's pointer.
    Wand,
}

impl Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Head => "head",
            Self::Wand => "wand",
        })
    }
}

/// Something an operator would want to know. Each displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TrackerEvent {
    /// The body is tracked, for the first time or again.
    Found(Body),
    /// The body is not tracked, and holds its last pose.
    Lost(Body),
    /// The tracker cannot be reached or understood. One cause is reported once.
    Fault(String),
}

impl Display for TrackerEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found(body) => write!(f, "tracking the {body}"),
            Self::Lost(body) => write!(f, "the {body} is not tracked; it holds its last pose"),
            Self::Fault(cause) => f.write_str(cause),
        }
    }
}

#[derive(Debug, Default)]
struct Track {
    /// The newest pose, until an update takes it.
    pose: Option<Pose>,
    /// When it counts as lost. The first update sets it, if no pose has.
    expires: Option<Instant>,
    /// Whether the operator was last told that it is found or lost.
    told_found: Option<bool>,
}

#[derive(Debug)]
pub(super) struct Inputs {
    placement: TrackerPlacement,
    /// Indexed by body; `None` for one that is left out.
    tracks: [Option<Track>; 2],
    down: [bool; MAX_BUTTONS],
    changes: Vec<(u32, bool)>,
    axes: Vec<f32>,
    events: VecDeque<TrackerEvent>,
    /// The faults reported since a body was last found. There are only a few kinds.
    faults: Vec<String>,
}

impl Inputs {
    pub(super) fn new(placement: TrackerPlacement, wanted: [bool; 2]) -> Self {
        Self {
            placement,
            tracks: wanted.map(|is_wanted| is_wanted.then(Track::default)),
            down: [false; MAX_BUTTONS],
            changes: Vec::new(),
            axes: Vec::new(),
            events: VecDeque::new(),
            faults: Vec::new(),
        }
    }

    /// Takes a position in the tracker's metres and a rotation, or `None` for a body out of sight.
    pub(super) fn set_pose(&mut self, now: Instant, body: Body, pose: Option<(Vector, Rotation)>) {
        let Some(track) = &mut self.tracks[body as usize] else { return };
        match pose.filter(|(position, _)| position.iter().all(|c| c.abs() < MAX_METRES)) {
            Some((position, Rotation(rotation))) => {
                let rotation = rotation.map(|c| c as f32);
                let pose = Pose { rotation, ..Pose::at(position.map(|c| c as f32)) };
                track.pose = Some(match body {
                    Body::Head => self.placement.head_in_room(&pose),
                    Body::Wand => self.placement.to_room(&pose),
                });
                track.expires = Some(now + SILENCE_LIMIT);
            }
            None => track.expires = Some(Instant::START),
        }
    }

    pub(super) fn set_button(&mut self, button: usize, is_down: bool) {
        if let Some(state) = self.down.get_mut(button)
            && std::mem::replace(state, is_down) != is_down
            && self.changes.len() < MAX_CHANGES
        {
            self.changes.push((button as u32, is_down));
        }
    }

    /// A value that is no finite number counts as zero.
    pub(super) fn set_axes(&mut self, values: impl Iterator<Item = f64>) {
        let values = values.take(MAX_AXES).map(|value| value as f32);
        self.axes.clear();
        self.axes.extend(values.map(|value| if value.is_finite() { value } else { 0.0 }));
    }

    /// Nobody must go on flying because the last thing heard was a held stick.
    pub(super) fn let_go(&mut self) {
        (0..MAX_BUTTONS).for_each(|button| self.set_button(button, false));
        self.axes.fill(0.0);
    }

    pub(super) fn lose_all(&mut self) {
        self.let_go();
        self.tracks.iter_mut().flatten().for_each(|track| track.expires = Some(Instant::START));
    }

    pub(super) fn report_fault(&mut self, cause: impl Display) {
        let cause = cause.to_string();
        if !self.faults.contains(&cause) {
            self.faults.push(cause.clone());
            self.push_event(TrackerEvent::Fault(cause));
        }
    }

    pub(super) fn update(&mut self, now: Instant, bundle: &mut Bundle) {
        for (body, held) in [(Body::Head, &mut bundle.head), (Body::Wand, &mut bundle.wand)] {
            let Some(track) = &mut self.tracks[body as usize] else { continue };
            let is_found = now < *track.expires.get_or_insert(now + SILENCE_LIMIT);
            let is_awaited = is_found && track.pose.is_none();
            *held = track.pose.take().unwrap_or(*held);
            if is_awaited || track.told_found.replace(is_found) == Some(is_found) {
                continue;
            }
            if is_found {
                self.faults.clear();
            }
            self.push_event(if is_found {
                TrackerEvent::Found(body)
            } else {
                TrackerEvent::Lost(body)
            });
        }
        let states = (0..).zip(self.down);
        for (button, is_down) in self.changes.drain(..).chain(states) {
            if is_down { bundle.press(button) } else { bundle.release(button) }
        }
        bundle.axes.clone_from(&self.axes);
    }

    fn push_event(&mut self, event: TrackerEvent) {
        if self.events.len() == MAX_EVENTS {
            self.events.pop_front();
        }
        self.events.push_back(event);
    }

    pub(super) fn poll_event(&mut self) -> Option<TrackerEvent> {
        self.events.pop_front()
    }
}
