//! A ready-made payload: time, input, tracked poses, and what only the leader can compute.
//!
//! Every node, the leader included, should take its time and input from the bundle and from
//! nowhere else. A bundle and a buffer that are reused do not allocate.
//!
//! ```
//! use std::time::Duration;
//! use lockstep::bundle::{Bundle, Occurrence, Pose};
//!
//! // On the leader:
//! let (mut bundle, mut payload) = (Bundle::default(), Vec::new());
//! bundle.advance(Duration::from_millis(16));
//! bundle.press(3);
//! bundle.release(3); // a click within one frame is not lost
//! bundle.poses.push((42, Pose::at([0.0, 1.0, -2.0])));
//! bundle.encode(&mut payload);
//!
//! // On each follower:
//! let mut received = Bundle::default();
//! received.decode(&payload)?;
//! assert_eq!(received, bundle);
//! assert_eq!(received.events, [Occurrence::Pressed(3), Occurrence::Released(3)]);
//! # Ok::<(), lockstep::bundle::BundleError>(())
//! ```

use std::time::Duration;

use crate::take;

const VERSION: u8 = 1;

/// Everything that one frame depends on. Ids, axes and units are the application's own.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Bundle {
    /// Time since the show began, exact to the nanosecond for 584 years.
    pub time: Duration,
    /// Time since the previous frame.
    pub delta: Duration,
    /// The viewer's head.
    pub head: Pose,
    /// The viewer's wand.
    pub wand: Pose,
    /// Analogue inputs.
    pub axes: Vec<f32>,
    /// The buttons and keys that are down.
    pub held: Vec<u32>,
    /// Objects that the leader moves, by id: rigid bodies, remote avatars.
    pub poses: Vec<(u64, Pose)>,
    /// What happened since the previous frame, in order.
    pub events: Vec<Occurrence>,
    /// Anything else.
    pub extra: Vec<u8>,
}

/// Where something is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    /// Its position.
    pub position: [f32; 3],
    /// Its rotation, as a unit quaternion in the order x, y, z, w.
    pub rotation: [f32; 4],
    /// Its scale along its own axes.
    pub scale: [f32; 3],
}

impl Pose {
    /// At `position`, neither rotated nor scaled.
    pub const fn at(position: [f32; 3]) -> Self {
        Self { position, rotation: [0.0, 0.0, 0.0, 1.0], scale: [1.0; 3] }
    }
}

impl Default for Pose {
    fn default() -> Self {
        Self::at([0.0; 3])
    }
}

/// Something that happened on the leader.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Occurrence {
    /// This button or key went down.
    Pressed(u32),
    /// This button or key came up.
    Released(u32),
    /// Two objects touched.
    Collision {
        /// Their ids.
        objects: [u64; 2],
        /// Where.
        point: [f32; 3],
    },
    /// An event of the application's own, such as a trigger or a click on an object.
    Custom {
        /// Which kind.
        kind: u32,
        /// Its argument.
        value: u64,
    },
}

/// Bytes that are not a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BundleError {
    /// The first byte names a format that this release does not know.
    #[error(
        "the payload is a bundle of version {0}, or none; this release reads version {VERSION}"
    )]
    Version(u8),
    /// The bytes end early, go on too long or hold an unknown event.
    #[error("the payload is not a well-formed bundle")]
    Malformed,
}

impl Bundle {
    /// Moves on to a frame at `time`: sets the delta, and clears the poses, events and extra
    /// bytes. Head, wand, axes and held buttons stay.
    pub fn advance(&mut self, time: Duration) {
        self.delta = time.saturating_sub(self.time);
        self.time = time;
        self.poses.clear();
        self.events.clear();
        self.extra.clear();
    }

    /// Notes that `button` went down, unless it is down already.
    pub fn press(&mut self, button: u32) {
        if !self.held.contains(&button) {
            self.held.push(button);
            self.events.push(Occurrence::Pressed(button));
        }
    }

    /// Notes that `button` came up, if it was down.
    pub fn release(&mut self, button: u32) {
        if let Some(at) = self.held.iter().position(|&held| held == button) {
            self.held.remove(at);
            self.events.push(Occurrence::Released(button));
        }
    }

    /// Replaces the contents of `out` with this bundle. Floats travel bit for bit.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.clear();
        out.push(VERSION);
        for span in [self.time, self.delta] {
            out.extend(u64::try_from(span.as_nanos()).unwrap_or(u64::MAX).to_le_bytes());
        }
        put_pose(out, &self.head);
        put_pose(out, &self.wand);
        put_list(out, &self.axes, |out, axis| out.extend(axis.to_le_bytes()));
        put_list(out, &self.held, |out, button| out.extend(button.to_le_bytes()));
        put_list(out, &self.poses, |out, (id, pose)| {
            out.extend(id.to_le_bytes());
            put_pose(out, pose);
        });
        put_list(out, &self.events, put_occurrence);
        out.extend((self.extra.len() as u32).to_le_bytes());
        out.extend_from_slice(&self.extra);
    }

    /// Replaces this bundle with the one in `payload`. After an error it holds a mix of both.
    pub fn decode(&mut self, payload: &[u8]) -> Result<(), BundleError> {
        match payload {
            [VERSION, fields @ ..] => self.take_fields(fields).ok_or(BundleError::Malformed),
            [other, ..] => Err(BundleError::Version(*other)),
            [] => Err(BundleError::Malformed),
        }
    }

    fn take_fields(&mut self, mut fields: &[u8]) -> Option<()> {
        let input = &mut fields;
        self.time = Duration::from_nanos(take::u64(input)?);
        self.delta = Duration::from_nanos(take::u64(input)?);
        self.head = take_pose(input)?;
        self.wand = take_pose(input)?;
        take_list(input, &mut self.axes, |input| take::array(input).map(f32::from_le_bytes))?;
        take_list(input, &mut self.held, take::u32)?;
        take_list(input, &mut self.poses, |input| Some((take::u64(input)?, take_pose(input)?)))?;
        take_list(input, &mut self.events, take_occurrence)?;
        take::bytes(input)?.clone_into(&mut self.extra);
        input.is_empty().then_some(())
    }
}

fn put_floats(out: &mut Vec<u8>, values: &[f32]) {
    values.iter().for_each(|value| out.extend(value.to_le_bytes()));
}

fn put_pose(out: &mut Vec<u8>, pose: &Pose) {
    put_floats(out, &pose.position);
    put_floats(out, &pose.rotation);
    put_floats(out, &pose.scale);
}

fn take_pose(input: &mut &[u8]) -> Option<Pose> {
    Some(Pose {
        position: take::floats(input)?,
        rotation: take::floats(input)?,
        scale: take::floats(input)?,
    })
}

fn put_occurrence(out: &mut Vec<u8>, occurrence: &Occurrence) {
    match *occurrence {
        Occurrence::Pressed(button) => {
            out.push(1);
            out.extend(button.to_le_bytes());
        }
        Occurrence::Released(button) => {
            out.push(2);
            out.extend(button.to_le_bytes());
        }
        Occurrence::Collision { objects, point } => {
            out.push(3);
            out.extend(objects.into_iter().flat_map(u64::to_le_bytes));
            put_floats(out, &point);
        }
        Occurrence::Custom { kind, value } => {
            out.push(4);
            out.extend(kind.to_le_bytes());
            out.extend(value.to_le_bytes());
        }
    }
}

fn take_occurrence(input: &mut &[u8]) -> Option<Occurrence> {
    Some(match take::array(input)? {
        [1] => Occurrence::Pressed(take::u32(input)?),
        [2] => Occurrence::Released(take::u32(input)?),
        [3] => Occurrence::Collision {
            objects: [take::u64(input)?, take::u64(input)?],
            point: take::floats(input)?,
        },
        [4] => Occurrence::Custom { kind: take::u32(input)?, value: take::u64(input)? },
        _ => return None,
    })
}

fn put_list<T>(out: &mut Vec<u8>, items: &[T], put: impl Fn(&mut Vec<u8>, &T)) {
    out.extend((items.len() as u32).to_le_bytes());
    items.iter().for_each(|item| put(out, item));
}

/// The list grows item by item, so a false count cannot reserve memory.
fn take_list<T>(
    input: &mut &[u8],
    items: &mut Vec<T>,
    take: impl Fn(&mut &[u8]) -> Option<T>,
) -> Option<()> {
    items.clear();
    for _ in 0..take::u32(input)? {
        items.push(take(input)?);
    }
    Some(())
}
