//! Block and mute lists, the profile service, scene access, and packets as bytes.

use std::ffi::c_char;

use pulse_client::{Address, Delivery, PacketFilter, ProfileSource, RoomKind};

use super::address::PulseAddress;
use super::events::PulseRoom;
use super::scenes::read_recipients;
use super::{PulseClient, call, parse_optional};
use crate::memory::{slice, text};
use crate::status::{Failure, Outcome, PulseStatus, choose};

/// Where profiles are fetched from.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulseProfileSource {
    /// The service that the realm names.
    Realm = 0,
    /// The service at a given URL, in every realm.
    Service = 1,
    /// Nowhere: the application answers `PULSE_EVENT_KIND_PROFILE_NEEDED`.
    Application = 2,
}

/// Which received packets are also reported as they came.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulsePacketFilter {
    /// None.
    None = 0,
    /// Those that the client would drop.
    Unhandled = 1,
    /// All, once for each room that they crossed.
    All = 2,
}

unsafe fn wallets(addresses: *const PulseAddress, count: usize) -> Outcome<Vec<Address>> {
    Ok(slice(addresses, count, "addresses")?.iter().map(|&it| it.into()).collect())
}

/// Replaces the list of blocked wallets. Their avatars, chat, reactions and voices are hidden.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_set_blocked(
    client: *mut PulseClient,
    addresses: *const PulseAddress,
    count: usize,
) -> PulseStatus {
    call(client, |client, now| wallets(addresses, count).map(|all| client.set_blocked(now, all)))
}

/// Replaces the list of muted wallets. Their chat and voices are hidden, and their avatars stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_set_muted(
    client: *mut PulseClient,
    addresses: *const PulseAddress,
    count: usize,
) -> PulseStatus {
    call(client, |client, _| wallets(addresses, count).map(|all| client.set_muted(all)))
}

/// Changes where profiles are fetched from. `source` is a `PulseProfileSource`, and `url` is null
/// unless that is a service.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_set_profile_source(
    client: *mut PulseClient,
    source: u32,
    url: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        let sources = [
            (PulseProfileSource::Realm, Some(ProfileSource::Realm)),
            (PulseProfileSource::Service, parse_optional(url, "url")?.map(ProfileSource::Service)),
            (PulseProfileSource::Application, Some(ProfileSource::Application)),
        ];
        let source = choose("PulseProfileSource", source, |it| it as u32, sources)?;
        let source = source.ok_or_else(|| Failure::invalid("a profile service needs a `url`"))?;
        client.set_profile_source(now, source);
        Ok(())
    })
}

/// Asks whether we may enter a scene, as before a teleport. One `PULSE_EVENT_KIND_SCENE_ACCESS`
/// answers, within 20 s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_check_scene_access(
    client: *mut PulseClient,
    realm_name: *const c_char,
    scene_id: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        let (realm_name, scene_id) = (text(realm_name, "realm_name")?, text(scene_id, "scene_id")?);
        Ok(client.check_scene_access(now, realm_name, scene_id)?)
    })
}

/// Says which packets become a `PULSE_EVENT_KIND_PACKET`. `filter` is a `PulsePacketFilter`.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_set_packet_filter(
    client: *mut PulseClient,
    filter: u32,
) -> PulseStatus {
    call(client, |client, now| {
        let filters = [
            (PulsePacketFilter::None, PacketFilter::None),
            (PulsePacketFilter::Unhandled, PacketFilter::Unhandled),
            (PulsePacketFilter::All, PacketFilter::All),
        ];
        let filter = choose("PulsePacketFilter", filter, |it| it as u32, filters)?;
        client.set_packet_filter(now, filter);
        Ok(())
    })
}

/// Sends an encoded rfc4 `Packet` as it is. `rooms` has the bit of each `PulseRoom` to send it
/// through. With no recipients it goes to everyone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_send_packet(
    client: *mut PulseClient,
    rooms: u32,
    is_reliable: bool,
    packet: *const u8,
    size: usize,
    recipients: *const *const c_char,
    recipient_count: usize,
) -> PulseStatus {
    call(client, |client, now| {
        let known = [(PulseRoom::Realm, RoomKind::Realm), (PulseRoom::Scene, RoomKind::Scene)];
        let chosen = known.into_iter().filter(|&(bit, _)| rooms & bit as u32 != 0);
        let through: Vec<_> = chosen.map(|(_, room)| room).collect();
        let delivery = if is_reliable { Delivery::Reliable } else { Delivery::Unreliable };
        let recipients = read_recipients(recipients, recipient_count)?;
        let packet = slice(packet, size, "packet")?.to_vec().into();
        Ok(client.send_packet(now, &through, delivery, &recipients, packet)?)
    })
}
