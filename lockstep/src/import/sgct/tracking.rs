//! SGCT's VRPN trackers, as a layout's `[tracker]` table.

use super::{point, transform};
use crate::geometry::Rotation;
use crate::import::Converted;
use crate::import::json::Json;
use crate::import::rig::{Rig, Tracker};

/// The head is the device that a user tracks, and the wand the first other one with a sensor.
pub(super) fn read(root: &Json<'_>, rig: &mut Rig) -> Converted<()> {
    let Some(wanted) = root.items("users")?.iter().find_map(|user| user.get("tracking")) else {
        return Ok(());
    };
    let trackers = root.items("trackers")?;
    let tracker = &trackers[position_of(&trackers, &wanted.required("tracker")?)?];
    let mut devices = tracker.items("devices")?;
    let head = devices.remove(position_of(&devices, &wanted.required("device")?)?);

    let sensor = first(&head, "sensors")?.ok_or_else(|| head.error("has no sensor"))?;
    let (device, server) = address(&sensor)?;
    let id = |sensor: &Json<'_>| sensor.required("id")?.number();
    let mut url = format!("vrpn://{server}?head={device}:{}", id(&sensor)?);
    let wand =
        devices.iter().position(|it| it.get("sensors").is_some()).map(|at| devices.remove(at));
    wand.iter().filter_map(|wand| wand.get("name")).for_each(|name| name.settle());
    for (option, key) in [("wand", "sensors"), ("buttons", "buttons"), ("axes", "axes")] {
        let input = wand.as_ref().map(|wand| first(wand, key)).transpose()?.flatten();
        let mut choice = "none".to_owned();
        if let Some(input) = input {
            input.settle();
            match address(&input)? {
                (_, other) if other != server => rig.leave_out(&input, "it is on another server"),
                (device, _) if option == "wand" => choice = format!("{device}:{}", id(&input)?),
                (device, _) => choice = device.to_owned(),
            }
        }
        url += &format!("&{option}={choice}");
    }
    for unused in devices.iter().chain(trackers.iter().filter(|it| it.path != tracker.path)) {
        rig.leave_out(unused, "a layout tracks one head and one wand");
    }
    if let Some(scale) = tracker.get("scale").filter(|it| it.number() != Ok(1.0)) {
        rig.leave_out(&scale, "VRPN positions are taken as metres");
    }

    // As in SGCT, a matrix or an orientation replaces the offset.
    let offset = tracker.optional("offset", point)?.unwrap_or_default();
    let (rotation, position) = transform(tracker)?.unwrap_or((Rotation::NONE, offset));
    let head_offset = head.optional("offset", point)?.unwrap_or_default();
    rig.tracker = Some(Tracker { url, position, angles: rotation.angles(), head_offset });
    Ok(())
}

fn position_of(list: &[Json<'_>], name: &Json<'_>) -> Converted<usize> {
    let wanted = name.text()?;
    let is_it = |item: &Json<'_>| item.get("name").is_some_and(|it| it.text() == Ok(wanted));
    list.iter().position(is_it).ok_or_else(|| name.error("`trackers` has nothing of this name"))
}

fn first<'a>(device: &Json<'a>, key: &str) -> Converted<Option<Json<'a>>> {
    Ok(device.items(key)?.into_iter().next())
}

/// The device and the server in `DEVICE@HOST`.
fn address<'a>(input: &Json<'a>) -> Converted<(&'a str, &'a str)> {
    let address = input.required("vrpnaddress")?;
    let text = Some(address.text()?).filter(|text| !text.contains(['?', '&']));
    let (device, server) = (text.and_then(|text| text.split_once('@')))
        .ok_or_else(|| address.error("must be DEVICE@HOST"))?;
    Ok((device, server.trim_start_matches("tcp://")))
}
