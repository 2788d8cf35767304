//! What one source says, and how sources rank.

use std::fmt;

use super::{DclEnv, PulseRealm};
use crate::link::Endpoint;

/// Where a value came from, weakest first. Between a link and a runtime switch the later wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// Nothing set it.
    Default,
    /// The remote feature flag.
    RemoteFlag,
    /// An environment variable.
    Environment,
    /// The command line.
    Flag,
    /// A deeplink.
    Link,
    /// A [`Switch`].
    Runtime,
    /// The current [realm](crate::Discovery). It yields to every source above but the default.
    Realm,
}

impl Source {
    fn rank(self) -> u8 {
        (self as u8).min(Self::Link as u8)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Default => "default",
            Self::RemoteFlag => "remote flag",
            Self::Environment => "environment",
            Self::Flag => "flag",
            Self::Link => "link",
            Self::Runtime => "runtime",
            Self::Realm => "realm",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Sourced<T> {
    pub(super) value: T,
    pub(super) source: Source,
}

impl<T> Sourced<T> {
    pub(super) fn by_default(value: T) -> Self {
        Self { value, source: Source::Default }
    }

    pub(super) fn offer(&mut self, value: Option<T>, source: Source) {
        if let Some(value) = value.filter(|_| source.rank() >= self.source.rank()) {
            *self = Self { value, source };
        }
    }
}

/// What a command line says; `None` leaves a setting alone. Start from `Flags::default()`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flags {
    /// `--pulse` or `--no-pulse`.
    pub pulse: Option<bool>,
    /// `--pulse-server`. Turns Pulse on unless `pulse` says otherwise.
    pub pulse_server: Option<Endpoint>,
    /// `--pulse-realm`. Turns Pulse on unless `pulse` says otherwise.
    pub pulse_realm: Option<PulseRealm>,
    /// `--livekit-movement` or `--no-livekit-movement`.
    pub dual_channel: Option<bool>,
    /// `--no-livekit`.
    pub livekit: Option<bool>,
    /// `--no-archipelago`.
    pub archipelago: Option<bool>,
    /// Whether to show the Multiplayer Debug panel.
    pub multiplayer_debug: Option<bool>,
    /// `--dclenv`.
    pub dclenv: Option<DclEnv>,
}

/// A change made in the running application, such as a toggle in its menu.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Switch {
    /// Turns Pulse on or off.
    Pulse(bool),
    /// Turns Pulse on with this server. The application chose it, so it needs no approval.
    PulseServer(Endpoint),
    /// Turns dual sending of movement on or off.
    DualChannel(bool),
    /// Turns LiveKit rooms on or off.
    LiveKit(bool),
    /// Shows or hides the Multiplayer Debug panel.
    MultiplayerDebug(bool),
    /// Turns Archipelago and its islands on or off.
    Archipelago(bool),
}

impl From<Switch> for Flags {
    fn from(switch: Switch) -> Self {
        let mut flags = Self::default();
        match switch {
            Switch::Pulse(on) => flags.pulse = Some(on),
            Switch::PulseServer(endpoint) => flags.pulse_server = Some(endpoint),
            Switch::DualChannel(on) => flags.dual_channel = Some(on),
            Switch::LiveKit(on) => flags.livekit = Some(on),
            Switch::Archipelago(on) => flags.archipelago = Some(on),
            Switch::MultiplayerDebug(on) => flags.multiplayer_debug = Some(on),
        }
        flags
    }
}
