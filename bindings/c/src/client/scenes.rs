//! Running scenes, what they see and what they say.

use std::ffi::c_char;

use pulse_client::{Parcel, Recipients, SceneMessage, SceneMessageKind, Scope};

use super::{PulseClient, call, call_holding};
use crate::memory::{Buffer, slice, text, texts};
use crate::status::{Failure, Outcome, PulseStatus, choose};

/// A square of 16 m.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PulseParcel {
    /// Parcels east of the origin.
    pub(super) x: i32,
    /// Parcels north of the origin.
    pub(super) z: i32,
}

/// Which of a scene's interfaces a message belongs to.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulseSceneMessageKind {
    /// The message bus.
    Text = 1,
    /// State sync.
    Binary = 2,
    /// Data that is published under a topic.
    Topic = 3,
}

pub(super) const MESSAGE_KINDS: [(PulseSceneMessageKind, SceneMessageKind); 3] = [
    (PulseSceneMessageKind::Text, SceneMessageKind::Text),
    (PulseSceneMessageKind::Binary, SceneMessageKind::Binary),
    (PulseSceneMessageKind::Topic, SceneMessageKind::Topic),
];

unsafe fn start(
    client: *mut PulseClient,
    scene_id: *const c_char,
    scope: impl FnOnce() -> Outcome<Scope>,
) -> PulseStatus {
    call_holding(client, |client, now, held| {
        let scene_id = text(scene_id, "scene_id")?;
        client.start_scene(now, scene_id, scope()?);
        held.batches.insert(scene_id.into(), Vec::new());
        Ok(())
    })
}

/// Says that a scene is running, or has reloaded. The first of its parcels is its base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_start_scene(
    client: *mut PulseClient,
    scene_id: *const c_char,
    parcels: *const PulseParcel,
    count: usize,
) -> PulseStatus {
    start(client, scene_id, || {
        let parcels = slice(parcels, count, "parcels")?.iter().map(|it| Parcel::new(it.x, it.z));
        let base = parcels.clone().next();
        Ok(Scope::parcels(base.ok_or_else(|| Failure::invalid("a scene needs a parcel"))?, parcels))
    })
}

/// Says that a scene without parcels is running, such as a portable experience. It sees everyone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_start_global_scene(
    client: *mut PulseClient,
    scene_id: *const c_char,
) -> PulseStatus {
    start(client, scene_id, || Ok(Scope::global()))
}

/// Says that a scene has stopped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_stop_scene(
    client: *mut PulseClient,
    scene_id: *const c_char,
) -> PulseStatus {
    call_holding(client, |client, now, held| {
        let scene_id = text(scene_id, "scene_id")?;
        client.stop_scene(now, scene_id);
        held.batches.remove(scene_id);
        Ok(())
    })
}

/// Writes the CRDT messages that a scene has yet to hear, or returns `PULSE_STATUS_EMPTY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_poll_scene_batch(
    client: *mut PulseClient,
    scene_id: *const c_char,
    buffer: *mut u8,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    call_holding(client, |client, _, held| {
        let (scene_id, buffer) =
            (text(scene_id, "scene_id")?, Buffer::new(buffer, capacity, size)?);
        let Some(batch) = held.batches.get_mut(scene_id) else { return Ok(None) };
        if batch.is_empty() && !client.poll_scene_batch(scene_id, batch) {
            return Ok(None);
        }
        buffer.fill(batch.iter().copied())?;
        batch.clear();
        Ok(Some(()))
    })
}

pub(super) unsafe fn read_recipients(
    names: *const *const c_char,
    count: usize,
) -> Outcome<Recipients> {
    Recipients::parse(texts(names, count, "recipients")?).map_err(Failure::invalid)
}

/// Sends a message of the current scene, or of a global one, to its other copies, reliably and in
/// order. `kind` is a `PulseSceneMessageKind`. A recipient is an address or `authoritative-server`;
/// with none, it goes to everyone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_send_scene_message(
    client: *mut PulseClient,
    scene_id: *const c_char,
    kind: u32,
    payload: *const u8,
    size: usize,
    recipients: *const *const c_char,
    recipient_count: usize,
) -> PulseStatus {
    call(client, |client, now| {
        let kind = choose("PulseSceneMessageKind", kind, |it| it as u32, MESSAGE_KINDS)?;
        let payload = slice(payload, size, "payload")?.to_vec();
        let message = SceneMessage::new(text(scene_id, "scene_id")?, kind, payload);
        let recipients = read_recipients(recipients, recipient_count)?;
        Ok(client.send_scene_message(now, message, &recipients)?)
    })
}
