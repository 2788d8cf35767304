//! The ready-made payload: time, input, poses and events.

use std::sync::Mutex;
use std::time::Duration;

use lockstep::bundle::{Bundle, Occurrence, Pose};

use crate::PulseVector;
use crate::handle::{Table, lock};
use crate::memory::{Buffer, Out, read, read_optional, slice};
use crate::status::{Failure, Outcome, PulseStatus, choose, guard};

pub(crate) static BUNDLES: Table<LockstepBundle> = Table::new("bundle");

/// Everything that one frame depends on. Ids and axes are the application's own.
#[derive(Default)]
pub struct LockstepBundle {
    bundle: Mutex<Bundle>,
    /// Kept, so that a frame allocates nothing.
    encoded: Mutex<Vec<u8>>,
}

/// A rotation, as a unit quaternion.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepQuaternion {
    x: f32,
    y: f32,
    z: f32,
    w: f32,
}

/// Where something is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepPose {
    /// Its position.
    position: PulseVector,
    /// Its rotation.
    rotation: LockstepQuaternion,
    /// Its scale along its own axes.
    scale: PulseVector,
}

/// An object that the leader moves.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepObject {
    /// Which one.
    id: u64,
    /// Where it is.
    pose: LockstepPose,
}

/// The parts of a bundle that are not lists.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LockstepBundleHeader {
    /// Nanoseconds since the show began.
    time_ns: u64,
    /// Nanoseconds since the previous frame.
    delta_ns: u64,
    /// The viewer's head.
    head: LockstepPose,
    /// The viewer's wand.
    wand: LockstepPose,
}

/// What happened on the leader, and which fields of the occurrence say more.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum LockstepOccurrenceKind {
    /// Something that this version of the header does not know.
    Other = 0,
    /// The button `code` went down.
    Pressed = 1,
    /// The button `code` came up.
    Released = 2,
    /// The objects `first` and `second` touched at `point`.
    Collision = 3,
    /// The application's own event `code`, with the argument `first`.
    Custom = 4,
}

/// Something that happened on the leader since the previous frame.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct LockstepOccurrence {
    /// A `LockstepOccurrenceKind`.
    kind: u32,
    /// A button, or the application's own kind.
    code: u32,
    /// An object, or an argument.
    first: u64,
    /// The other object.
    second: u64,
    /// Where.
    point: PulseVector,
}

impl From<Pose> for LockstepPose {
    fn from(Pose { position, rotation: [x, y, z, w], scale }: Pose) -> Self {
        let rotation = LockstepQuaternion { x, y, z, w };
        Self { position: position.into(), rotation, scale: scale.into() }
    }
}

impl From<LockstepPose> for Pose {
    fn from(LockstepPose { position, rotation, scale }: LockstepPose) -> Self {
        let LockstepQuaternion { x, y, z, w } = rotation;
        Self { position: position.into(), rotation: [x, y, z, w], scale: scale.into() }
    }
}

impl From<Occurrence> for LockstepOccurrence {
    fn from(occurrence: Occurrence) -> Self {
        use LockstepOccurrenceKind as Kind;
        let of = |kind: Kind, code| Self { kind: kind as u32, code, ..Self::default() };
        match occurrence {
            Occurrence::Pressed(button) => of(Kind::Pressed, button),
            Occurrence::Released(button) => of(Kind::Released, button),
            Occurrence::Collision { objects: [first, second], point } => {
                Self { first, second, point: point.into(), ..of(Kind::Collision, 0) }
            }
            Occurrence::Custom { kind, value } => Self { first: value, ..of(Kind::Custom, kind) },
            _ => of(Kind::Other, 0),
        }
    }
}

fn call(handle: *mut LockstepBundle, body: impl FnOnce(&mut Bundle) -> Outcome) -> PulseStatus {
    guard(|| body(&mut *lock(&BUNDLES.get(handle)?.bundle)?))
}

/// Makes an empty bundle. Keep it from frame to frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_new(bundle: *mut *mut LockstepBundle) -> PulseStatus {
    guard(|| BUNDLES.create(bundle, || Ok(LockstepBundle::default())))
}

/// Frees a bundle.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_bundle_free(bundle: *mut LockstepBundle) -> PulseStatus {
    guard(|| BUNDLES.free(bundle))
}

/// Moves on to a frame at this time: sets the delta, and clears the objects, occurrences and extra
/// bytes. Head, wand, axes and held buttons stay.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_bundle_advance(
    bundle: *mut LockstepBundle,
    time_ns: u64,
) -> PulseStatus {
    call(bundle, |bundle| {
        bundle.advance(Duration::from_nanos(time_ns));
        Ok(())
    })
}

/// Sets the head and the wand. One that is null stays as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_set_tracking(
    bundle: *mut LockstepBundle,
    head: *const LockstepPose,
    wand: *const LockstepPose,
) -> PulseStatus {
    call(bundle, |bundle| {
        bundle.head = read_optional(head).map_or(bundle.head, Pose::from);
        bundle.wand = read_optional(wand).map_or(bundle.wand, Pose::from);
        Ok(())
    })
}

/// Replaces the analogue inputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_set_axes(
    bundle: *mut LockstepBundle,
    axes: *const f32,
    count: usize,
) -> PulseStatus {
    call(bundle, |bundle| slice(axes, count, "axes").map(|it| it.clone_into(&mut bundle.axes)))
}

/// Says whether a button is down. A change becomes an occurrence.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_bundle_set_button(
    bundle: *mut LockstepBundle,
    button: u32,
    is_down: bool,
) -> PulseStatus {
    call(bundle, |bundle| {
        (if is_down { Bundle::press } else { Bundle::release })(bundle, button);
        Ok(())
    })
}

/// Adds objects to this frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_add_objects(
    bundle: *mut LockstepBundle,
    objects: *const LockstepObject,
    count: usize,
) -> PulseStatus {
    call(bundle, |bundle| {
        let objects = slice(objects, count, "objects")?;
        bundle.poses.extend(objects.iter().map(|object| (object.id, object.pose.into())));
        Ok(())
    })
}

/// Adds a collision or a custom event to this frame. Buttons have a call of their own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_add_occurrence(
    bundle: *mut LockstepBundle,
    occurrence: *const LockstepOccurrence,
) -> PulseStatus {
    call(bundle, |bundle| {
        let LockstepOccurrence { kind, code, first, second, point } =
            read(occurrence, "occurrence")?;
        let collision = Occurrence::Collision { objects: [first, second], point: point.into() };
        let kinds = [
            (LockstepOccurrenceKind::Collision, collision),
            (LockstepOccurrenceKind::Custom, Occurrence::Custom { kind: code, value: first }),
        ];
        let name = "LockstepOccurrenceKind that can be added";
        choose(name, kind, |it| it as u32, kinds).map(|event| bundle.events.push(event))
    })
}

/// Replaces this frame's extra bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_set_extra(
    bundle: *mut LockstepBundle,
    bytes: *const u8,
    size: usize,
) -> PulseStatus {
    call(bundle, |bundle| slice(bytes, size, "bytes").map(|it| it.clone_into(&mut bundle.extra)))
}

/// Writes the bundle as a frame's payload.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_encode(
    bundle: *mut LockstepBundle,
    buffer: *mut u8,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    guard(|| {
        let object = BUNDLES.get(bundle)?;
        let mut encoded = lock(&object.encoded)?;
        lock(&object.bundle)?.encode(&mut encoded);
        Buffer::new(buffer, capacity, size)?.fill(encoded.iter().copied())
    })
}

/// Replaces the bundle with the one in a payload. After a failure it holds a mix of both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_decode(
    bundle: *mut LockstepBundle,
    payload: *const u8,
    size: usize,
) -> PulseStatus {
    call(bundle, |bundle| bundle.decode(slice(payload, size, "payload")?).map_err(Failure::invalid))
}

/// Writes the time, the head and the wand.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_header(
    bundle: *mut LockstepBundle,
    header: *mut LockstepBundleHeader,
) -> PulseStatus {
    call(bundle, |bundle| {
        Out::new(header, "header")?.set(LockstepBundleHeader {
            time_ns: bundle.time.as_nanos() as u64,
            delta_ns: bundle.delta.as_nanos() as u64,
            head: bundle.head.into(),
            wand: bundle.wand.into(),
        });
        Ok(())
    })
}

/// Fills `axes` with the analogue inputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_axes(
    bundle: *mut LockstepBundle,
    axes: *mut f32,
    capacity: usize,
    count: *mut usize,
) -> PulseStatus {
    call(bundle, |bundle| Buffer::new(axes, capacity, count)?.fill(bundle.axes.iter().copied()))
}

/// Fills `buttons` with those that are down.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_held(
    bundle: *mut LockstepBundle,
    buttons: *mut u32,
    capacity: usize,
    count: *mut usize,
) -> PulseStatus {
    call(bundle, |bundle| Buffer::new(buttons, capacity, count)?.fill(bundle.held.iter().copied()))
}

/// Fills `objects` with this frame's objects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_objects(
    bundle: *mut LockstepBundle,
    objects: *mut LockstepObject,
    capacity: usize,
    count: *mut usize,
) -> PulseStatus {
    call(bundle, |bundle| {
        let all = bundle.poses.iter().map(|&(id, pose)| LockstepObject { id, pose: pose.into() });
        Buffer::new(objects, capacity, count)?.fill(all)
    })
}

/// Fills `occurrences` with what happened since the previous frame, in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_occurrences(
    bundle: *mut LockstepBundle,
    occurrences: *mut LockstepOccurrence,
    capacity: usize,
    count: *mut usize,
) -> PulseStatus {
    call(bundle, |bundle| {
        Buffer::new(occurrences, capacity, count)?.fill(bundle.events.iter().map(|&it| it.into()))
    })
}

/// Writes this frame's extra bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_bundle_extra(
    bundle: *mut LockstepBundle,
    buffer: *mut u8,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    call(bundle, |bundle| Buffer::new(buffer, capacity, size)?.fill(bundle.extra.iter().copied()))
}
