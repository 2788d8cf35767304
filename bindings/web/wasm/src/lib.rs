//! What the npm package calls in its wasm. `ts/` gives these calls their types and their docs.
//!
//! Poses cross as one array of numbers. What is rare, such as an event or a snapshot, crosses as JSON.
#![allow(missing_docs, reason = "the TypeScript that wraps each call documents it")]

mod commands;
mod events;
mod identity;
mod options;
mod poses;
mod queries;

use js_sys::Function;
use pulse_web::pulse_core::{Bytes, Instant};
use pulse_web::{BackgroundClient, GameClient, Voice, clock};
use wasm_bindgen::prelude::*;

pub use self::identity::{Identity, SignRequest, address_of_key};
use self::poses::Poses;

type Outcome<T = ()> = Result<T, JsError>;

#[wasm_bindgen]
#[derive(Debug)]
pub struct Core {
    client: BackgroundClient,
    poses: Poses,
    /// The bytes of the event that was last polled.
    event_bytes: Bytes,
    scene_batch: Vec<u8>,
}

#[wasm_bindgen]
impl Core {
    #[wasm_bindgen(constructor)]
    pub fn new(options: &str, livekit: Function, after_turn: Function) -> Outcome<Core> {
        let client = options::builder(&serde_json::from_str(options)?)?.livekit(livekit).build();
        Ok(Self {
            // The TypeScript side reports its listeners' errors itself.
            client: client.spawn_with(move || _ = after_turn.call0(&JsValue::UNDEFINED)),
            poses: Poses::default(),
            event_bytes: Bytes::new(),
            scene_batch: Vec::new(),
        })
    }

    pub fn poll(&self) -> f64 {
        self.client.lock().poll().since_start().as_secs_f64() * 1000.0
    }

    pub fn voice(&self) -> Voice {
        self.client.lock().voice().clone()
    }
}

impl Core {
    fn with<T>(&self, call: impl FnOnce(&mut GameClient, Instant) -> T) -> T {
        call(&mut self.client.lock(), clock::now())
    }
}

/// The value that has this name, where a Rust caller would name a variant.
fn named<T: Clone>(name: &str, choices: &[(&str, T)]) -> Outcome<T> {
    let found = choices.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone());
    found.ok_or_else(|| {
        let known: Vec<_> = choices.iter().map(|(known, _)| *known).collect();
        JsError::new(&format!("\"{name}\" is not one of {}", known.join(", ")))
    })
}

/// The reverse of [`named`].
fn name_of<T: PartialEq>(value: &T, choices: &[(&'static str, T)]) -> &'static str {
    choices.iter().find(|(_, known)| known == value).map_or("unknown", |(name, _)| name)
}

/// The names that TypeScript has for variants.
mod names {
    use pulse_web::pulse_core::link::Delivery;
    use pulse_web::pulse_core::rooms::rfc4::SceneMessageKind as Kind;
    use pulse_web::pulse_core::rooms::{Refusal, RoomKind};
    use pulse_web::pulse_core::roster::Source;

    type Names<T> = &'static [(&'static str, T)];

    pub(crate) const ROOMS: Names<RoomKind> =
        &[("realm", RoomKind::Realm), ("scene", RoomKind::Scene)];
    pub(crate) const SOURCES: Names<Source> = &[("pulse", Source::Pulse), ("rooms", Source::Rooms)];
    pub(crate) const DELIVERIES: Names<Delivery> =
        &[("reliable", Delivery::Reliable), ("unreliable", Delivery::Unreliable)];
    pub(crate) const MESSAGE_KINDS: Names<Kind> =
        &[("text", Kind::Text), ("binary", Kind::Binary), ("topic", Kind::Topic)];
    pub(crate) const REFUSALS: Names<Refusal> = &[
        ("banned", Refusal::Banned),
        ("walletBanned", Refusal::WalletBanned),
        ("password", Refusal::Password),
        ("noAccess", Refusal::NoAccess),
        ("notFound", Refusal::NotFound),
        ("removed", Refusal::Removed),
    ];
}
