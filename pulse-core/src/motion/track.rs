//! One avatar's samples: their order, when each is drawn, and when to snap instead.

use std::time::Duration;

use pulse_quant::{signed_degrees, wrap_degrees};

use super::clock::{Origin, RemoteClock, ahead};
use super::estimate::Estimate;
use super::path::{Key, Path, Tail};
use super::playout::PlayoutDelay;
use super::vector::{Vector, bounded, larger, smaller};
use super::{Locomotion, Marks, Pose, Sample};
use crate::{AvatarState, Instant};

/// Metres beyond which a move at an impossible speed is a teleport.
const SNAP_DISTANCE: f32 = 10.0;
/// How long implausible inexact samples are held back in the hope of a repair.
const HOLD: Duration = Duration::from_secs(1);
/// A clock that steps back by more milliseconds than this has restarted.
const RESTART: i32 = 60_000;
/// Seconds between two samples beyond which even a moving avatar has paused.
const PAUSE: f32 = 1.0;
/// The most, in seconds, that a sample is drawn early or late to keep the speed even.
const LEEWAY: f64 = 0.04;
/// The fewest seconds taken to get from the drawn position onto a corrected course.
const CORRECTION: f64 = 0.1;

/// The motion of one remote avatar. See the [module](super) for an example.
#[derive(Clone, Debug, Default)]
pub struct Track {
    sender_clock: RemoteClock,
    run: Option<Run>,
}

impl Track {
    /// Takes a sample that arrived at `now`.
    ///
    /// One that is as old as the newest replaces it. One that is older, or whose position is not
    /// finite, is ignored. A change between server, sender and no time snaps.
    pub fn push(&mut self, now: Instant, sample: &Sample) {
        let Some(state) = sanitized(sample.state) else { return };
        let precision = sample.precision.map(|metres| limited(metres, 0.0, 1.0));
        self.push_valid(now, &state, Sample { precision, ..*sample }.into());
    }

    /// Like [`Self::push`], for a state whose every number is known to be in its range.
    #[inline(always)]
    pub(crate) fn push_valid(&mut self, now: Instant, state: &AvatarState, sample: Marks) {
        if sample.snap {
            self.sender_clock = RemoteClock::default();
        }
        let (timeline, millis, lateness, live) = match sample.stamp.0 {
            Origin::Server { tick, lateness, live } => (Timeline::Server, tick, lateness, live),
            Origin::Sender { millis } => {
                (Timeline::Sender, millis, self.sender_clock.observe(now, millis), true)
            }
            Origin::Arrival => (Timeline::Arrival, now.wrapping_millis(), 0.0, true),
        };
        let report = Report {
            now: seconds(now),
            state,
            precision: Vector(sample.precision),
            timeline,
            millis,
            lateness,
            live,
            inexact: sample.inexact,
            idle: sample.idle,
        };
        let playout = match &mut self.run {
            Some(run) if run.timeline == timeline => {
                if !sample.snap && run.absorb(now, &report) {
                    return;
                }
                run.playout
            }
            _ => PlayoutDelay::default(),
        };
        self.run = Some(Run::start(&report, playout));
    }

    /// What to draw at `now`, or `None` until a sample has come. The delay is applied inside.
    #[inline]
    pub fn pose(&self, now: Instant) -> Option<Pose> {
        self.run.as_ref()?.path.pose(seconds(now))
    }

    /// How far the drawn avatar trails the quickest samples: from 100 to 350 ms.
    pub fn delay(&self) -> Option<Duration> {
        let millis = |run: &Run| (run.playout.delay() * 1000.0).round() as u64;
        self.run.as_ref().map(millis).map(Duration::from_millis)
    }
}

/// Readings of different timelines cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Timeline {
    Server,
    Sender,
    Arrival,
}

/// A sample made safe to compute with. Times are seconds, but for the timeline's own reading.
struct Report<'a> {
    now: f64,
    state: &'a AvatarState,
    precision: Vector,
    timeline: Timeline,
    millis: u32,
    lateness: f32,
    live: bool,
    inexact: bool,
    idle: bool,
}

impl Report<'_> {
    #[inline]
    fn due(&self, playout: &PlayoutDelay) -> f64 {
        self.now + f64::from(playout.delay() - self.lateness)
    }
}

/// Unbroken motion since the last snap.
#[derive(Clone, Debug)]
// The path is last, so that all that a sample touches but its key lies together.
#[repr(C)]
struct Run {
    timeline: Timeline,
    /// The newest sample's time, as sent and on the local clock with the delay added.
    millis: u32,
    due: f64,
    estimate: Estimate,
    locomotion: Locomotion,
    was_idle: bool,
    holding_since: Option<Instant>,
    playout: PlayoutDelay,
    path: Path,
}

impl Run {
    #[inline(never)]
    fn start(report: &Report<'_>, mut playout: PlayoutDelay) -> Self {
        playout.settle();
        let (due, locomotion) = (report.due(&playout), Locomotion::Idle);
        let estimate = Estimate::first(*report.state);
        let idle_at = report.now + f64::from(playout.idle_timeout());
        let path = Path::new(
            due,
            Key { state: *report.state, locomotion },
            Tail { coast: 0.0, rest: estimate.position, idle_at },
        );
        let Report { timeline, millis, .. } = *report;
        Self {
            timeline,
            millis,
            due,
            estimate,
            locomotion,
            was_idle: report.idle,
            holding_since: None,
            playout,
            path,
        }
    }

    /// Returns false if the report cannot continue this run.
    #[inline(always)]
    fn absorb(&mut self, now: Instant, report: &Report<'_>) -> bool {
        let gap_millis = ahead(report.millis, self.millis);
        if gap_millis < -RESTART {
            return false;
        }
        if gap_millis < 0 && report.live {
            return true;
        }
        let (gap, interval) = (gap_millis as f32 * 0.001, self.playout.interval());
        // A still avatar is silent, so whatever moved it began about one interval ago.
        let paused = gap > if self.estimate.is_moving() { PAUSE } else { 1.5 * interval };
        let span = if paused { interval } else { larger(gap, interval / 2.0) };

        if self.estimate.cannot_reach(report.state, span) {
            if report.inexact {
                return now - *self.holding_since.get_or_insert(now) < HOLD;
            }
            if self.estimate.distance_to(report.state) > SNAP_DISTANCE {
                return false;
            }
        }
        self.holding_since = None;

        if gap_millis > 0 {
            self.advance(report, span, paused);
        } else if *report.state != self.estimate.reported {
            self.estimate = self.estimate.repaired(*report.state);
            self.path.retract(report.now);
            self.extend_path(report.now);
        }
        true
    }

    #[inline(always)]
    fn advance(&mut self, report: &Report<'_>, span: f32, paused: bool) {
        let was_moving = self.estimate.is_moving();
        let (travel, step) = self.estimate.advance(report.state, report.precision, span);
        self.millis = report.millis;
        if paused {
            self.playout.settle();
        } else if report.live && !report.inexact && was_moving {
            self.playout.observe(span, report.lateness);
        }

        let target = report.due(&self.playout);
        let slip = if paused { 0.0 } else { self.due + f64::from(step) - target };
        self.due = target + bounded(0.85 * slip, -LEEWAY, LEEWAY);

        let speed = travel.ground_length() / step;
        // A late stop is reached by a correction, which is no reason to move the legs.
        let has_stopped = self.due < report.now && !self.estimate.is_moving();
        let is_carried = std::mem::replace(&mut self.was_idle, report.idle) && report.idle;
        self.locomotion =
            self.locomotion.at_speed(if has_stopped || is_carried { 0.0 } else { speed });

        let (now, end) = (report.now, self.path.end());
        let departure = self.due - f64::from(span);
        if paused && departure > larger(end, now) {
            self.path.cut(now, departure);
        } else if end <= now || self.due < end + f64::from(span) / 4.0 {
            // The buffer ran dry, or a backlog arrived at once and is not worth replaying.
            self.path.cut(now, now);
        }
        self.extend_path(now);
    }

    /// Appends the newest estimate to the path.
    #[inline(always)]
    fn extend_path(&mut self, now: f64) {
        let Estimate { ref reported, position, mut velocity, coast } = self.estimate;
        let earliest = larger(self.path.end(), now);
        let time = if self.due > earliest + 0.01 { self.due } else { earliest + CORRECTION };
        // A late sample is moved along its course, or the avatar would walk back to meet it.
        let late = (time - self.due) as f32;
        if now - self.due > f64::from(coast) {
            velocity = Vector::ZERO;
        }
        let lead = smaller(late, coast);
        let key = self.path.push(now, time);
        (key.state, key.locomotion) = (*reported, self.locomotion);
        key.state.position = (position + velocity.without_descent() * lead).0;
        key.state.velocity = velocity.0;

        let coast = coast - lead;
        let idle_at = larger(now + f64::from(self.playout.idle_timeout()), time + f64::from(coast));
        self.path.tail = Tail { coast, rest: Vector(reported.position), idle_at };
    }
}

#[inline]
fn seconds(instant: Instant) -> f64 {
    instant.nanos_since(Instant::START) as f64 * 1e-9
}

/// Room messages carry raw floats, so a peer can send anything.
fn sanitized(state: AvatarState) -> Option<AvatarState> {
    let is_finite = |point: &[f32; 3]| point.iter().all(|axis| axis.is_finite());
    is_finite(&state.position).then(|| AvatarState {
        velocity: state.velocity.map(|speed| limited(speed, -50.0, 50.0)),
        yaw: wrap_degrees(state.yaw),
        movement_blend: limited(state.movement_blend, 0.0, 3.0),
        slide_blend: limited(state.slide_blend, 0.0, 1.0),
        head_yaw: state.head_yaw.map(signed_degrees),
        head_pitch: state.head_pitch.map(signed_degrees),
        point_at: state.point_at.filter(is_finite),
        ..state
    })
}

fn limited(value: f32, min: f32, max: f32) -> f32 {
    if value.is_nan() { 0.0 } else { value.clamp(min, max) }
}
