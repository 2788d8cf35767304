//! The options of a new client.

use pulse_web::pulse_core::settings::{Flags, Settings};
use pulse_web::pulse_core::{Discovery, Parcel, ParcelGrid, ProfileSource};
use pulse_web::{Builder, GameClient};
use serde_json::Value;
use wasm_bindgen::JsError;

use crate::{Outcome, named};

/// Reads TypeScript's `ClientOptions`.
pub(crate) fn builder(options: &Value) -> Outcome<Builder> {
    let text = |key: &str| options[key].as_str();
    let mut flags = Flags::default();
    flags.pulse = options["pulse"].as_bool();
    flags.pulse_server = text("pulseServer").map(str::parse).transpose()?;
    flags.pulse_realm = text("pulseRealm").map(str::parse).transpose()?;
    flags.dual_channel = options["dualChannel"].as_bool();
    flags.livekit = options["livekit"].as_bool();
    flags.archipelago = options["archipelago"].as_bool();
    flags.dclenv = text("dclenv").map(str::parse).transpose()?;

    let mut builder = GameClient::builder(Settings::default().with_flags(flags));
    if let Some(name) = text("discovery") {
        let choices =
            [("off", Discovery::Off), ("realm", Discovery::Realm), ("public", Discovery::Public)];
        let discovery = named(name, &choices)?;
        builder = builder.configure(|client| client.discovery(discovery));
    }
    if let Some(gatekeeper) = text("gatekeeper").map(str::parse).transpose()? {
        builder = builder.configure(|client| client.gatekeeper(gatekeeper));
    }
    if let Some(corners) = options["grid"].as_array() {
        let number = |value: &Value| value.as_i64()?.try_into().ok();
        let grid = grid(&corners.iter().map_while(number).collect::<Vec<_>>())?;
        builder = builder.configure(|client| client.grid(grid));
    }
    let hashes = options["certificateHashes"].as_array().into_iter().flatten();
    Ok(hashes.filter_map(Value::as_str).fold(builder, Builder::certificate_hash))
}

pub(crate) fn grid(corners: &[i32]) -> Outcome<ParcelGrid> {
    let grid = <[i32; 4]>::try_from(corners).ok().and_then(|[west, south, east, north]| {
        ParcelGrid::new(Parcel::new(west, south), Parcel::new(east, north))
    });
    grid.ok_or_else(|| JsError::new("a grid is [minX, minZ, maxX, maxZ], in parcels"))
}

pub(crate) fn profile_source(text: &str) -> Outcome<ProfileSource> {
    Ok(match text {
        "realm" => ProfileSource::Realm,
        "application" => ProfileSource::Application,
        url => ProfileSource::Service(url.parse()?),
    })
}
