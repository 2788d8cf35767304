//! Settings, links and the debug snapshot.

use std::ffi::c_char;

use pulse_client::{Deeplink, Snapshot, Switch, clock};

use super::scenes::PulseParcel;
use super::{CLIENTS, PulseClient, ask, call, parse, tell};
use crate::memory::{Buffer, Out};
use crate::status::{Failure, Outcome, PulseStatus, choose, guard};

/// Something that the user can turn on and off.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulseSwitch {
    /// The Pulse connection.
    Pulse = 0,
    /// Sending movement to the realm's room too while Pulse carries it.
    DualChannel = 1,
    /// LiveKit rooms.
    Livekit = 2,
    /// The Multiplayer Debug panel.
    MultiplayerDebug = 3,
    /// Archipelago and its islands.
    Archipelago = 4,
}

/// Where a deeplink leads. Going there is the application's part.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PulseLink {
    /// A realm's name or URL, or empty. It points into the caller's buffer.
    realm: *const c_char,
    /// The parcel, if there is one.
    position: PulseParcel,
    /// 1 if the link has a parcel.
    has_position: u32,
}

/// Reads where a deeplink leads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_link_parse(
    text: *const c_char,
    link: *mut PulseLink,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    guard(|| {
        let (out, link) = (Out::new(link, "link")?, parse::<Deeplink>(text, "text")?);
        let realm = link.realm().unwrap_or_default().as_bytes();
        let [realm] = Buffer::for_text(buffer, capacity, size)?.pack([realm])?;
        let position = link.position().map(|it| PulseParcel { x: it.x, z: it.z });
        let has_position = position.is_some().into();
        out.set(PulseLink {
            realm: realm.cast(),
            position: position.unwrap_or_default(),
            has_position,
        });
        Ok(())
    })
}

/// Applies a deeplink's settings, before or after sign-in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_apply_link(
    client: *mut PulseClient,
    link: *const c_char,
) -> PulseStatus {
    call(client, |client, now| parse(link, "link").map(|link| client.apply_link(now, &link)))
}

/// Answers `PULSE_EVENT_KIND_APPROVAL_NEEDED` with yes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_approve_endpoint(
    client: *mut PulseClient,
    endpoint: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        parse(endpoint, "endpoint").map(|endpoint| client.approve_endpoint(now, &endpoint))
    })
}

/// Answers `PULSE_EVENT_KIND_APPROVAL_NEEDED` with no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_reject_endpoint(
    client: *mut PulseClient,
    endpoint: *const c_char,
) -> PulseStatus {
    call(client, |client, _| parse(endpoint, "endpoint").map(|it| client.reject_endpoint(&it)))
}

/// Turns a `PulseSwitch` on or off.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_switch(
    client: *mut PulseClient,
    which: u32,
    on: bool,
) -> PulseStatus {
    call(client, |client, now| {
        let switches = [
            (PulseSwitch::Pulse, Switch::Pulse(on)),
            (PulseSwitch::DualChannel, Switch::DualChannel(on)),
            (PulseSwitch::Livekit, Switch::LiveKit(on)),
            (PulseSwitch::MultiplayerDebug, Switch::MultiplayerDebug(on)),
            (PulseSwitch::Archipelago, Switch::Archipelago(on)),
        ];
        choose("PulseSwitch", which, |it| it as u32, switches).map(|it| client.switch(now, it))
    })
}

/// Writes whether a `PulseSwitch` is on, whichever link, flag or call decided it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_is_on(
    client: *mut PulseClient,
    which: u32,
    on: *mut bool,
) -> PulseStatus {
    ask(client, |client, _| {
        let settings = client.settings();
        let switches = [
            (PulseSwitch::Pulse, settings.pulse_enabled()),
            (PulseSwitch::DualChannel, settings.dual_channel()),
            (PulseSwitch::Livekit, settings.livekit_enabled()),
            (PulseSwitch::MultiplayerDebug, settings.multiplayer_debug()),
            (PulseSwitch::Archipelago, settings.archipelago_enabled()),
        ];
        Out::new(on, "on")?.set(choose("PulseSwitch", which, |it| it as u32, switches)?);
        Ok(())
    })
}

/// Turns Pulse on with the server at `HOST:PORT`. The application chose it, so it needs no approval.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_set_pulse_server(
    client: *mut PulseClient,
    endpoint: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        parse(endpoint, "endpoint").map(|it| client.switch(now, Switch::PulseServer(it)))
    })
}

/// Takes the remote feature flag for Pulse, which counts while nothing else has a say.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_set_remote_flag(
    client: *mut PulseClient,
    enabled: bool,
) -> PulseStatus {
    tell(client, |client, now| client.set_remote_flag(now, enabled))
}

fn snapshot(handle: *mut PulseClient) -> Outcome<Snapshot> {
    let object = CLIENTS.get(handle)?;
    #[cfg_attr(not(feature = "voice"), allow(unused_mut, reason = "only voice adds to it"))]
    let mut snapshot = object.background.lock().snapshot(clock::now());
    #[cfg(feature = "voice")]
    object.voice.iter().for_each(|voice| voice.mark_speaking(&mut snapshot));
    Ok(snapshot)
}

/// Writes the debug snapshot as one JSON object, with the keys that `pulse join --json` ends with.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_snapshot(
    client: *mut PulseClient,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    guard(|| {
        let json = serde_json::to_string(&snapshot(client)?).map_err(Failure::system)?;
        Buffer::for_text(buffer, capacity, size)?.fill_text(&json)
    })
}

/// Writes the lines of the Multiplayer Debug panel as plain text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_panel(
    client: *mut PulseClient,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    guard(|| {
        let lines: Vec<_> = snapshot(client)?.panel().iter().map(ToString::to_string).collect();
        Buffer::for_text(buffer, capacity, size)?.fill_text(&lines.join("\n"))
    })
}
