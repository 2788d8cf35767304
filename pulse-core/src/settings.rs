//! What flags, the environment, deeplinks, a remote flag and runtime switches add up to.
//!
//! ```
//! use pulse_core::settings::{Setting, Settings, Source};
//!
//! let mut settings = Settings::default();
//! assert!(!settings.pulse_enabled()); // Pulse is opt-in
//!
//! let link = "decentraland://open?pulse-server=relay.example&dual-channel=false".parse()?;
//! settings.apply_link(&link);
//! assert!(!settings.dual_channel());
//! assert!(!settings.pulse_enabled()); // until the user has agreed to this server
//!
//! let endpoint = settings.pending_endpoint().unwrap().clone();
//! settings.approve_endpoint(&endpoint);
//! assert!(settings.pulse_enabled());
//! assert_eq!(settings.pulse_endpoint().to_string(), "relay.example:7777");
//! assert_eq!(settings.source(Setting::PulseEndpoint), Source::Link);
//! # Ok::<(), pulse_core::settings::SettingsError>(())
//! ```
//!
//! Each value remembers its [`Source`], and only a source of the same or a higher rank replaces
//! it. So the order in which the layers are supplied does not matter.

mod dclenv;
mod deeplink;
mod error;
mod layer;
mod realm;

pub use dclenv::{DclEnv, Deployment, ServiceGroup};
pub use deeplink::{Deeplink, parse_parcel};
pub use error::{SettingsError, Warning};
pub use layer::{Flags, Source, Switch};
pub use realm::PulseRealm;

use crate::link::Endpoint;
use layer::Sourced;

/// Names a setting, for [`Settings::source`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// [`Settings::pulse_enabled`].
    PulseEnabled,
    /// [`Settings::pulse_endpoint`].
    PulseEndpoint,
    /// [`Settings::pulse_realm`].
    PulseRealm,
    /// [`Settings::dual_channel`].
    DualChannel,
    /// [`Settings::livekit_enabled`].
    LiveKitEnabled,
    /// [`Settings::multiplayer_debug`].
    MultiplayerDebug,
    /// [`Settings::dclenv`].
    DclEnv,
    /// [`Settings::archipelago_enabled`].
    ArchipelagoEnabled,
}

/// What a change asks of a running client, beyond reading the new values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    /// Pulse was asked for outright, so it deserves new attempts even after it was given up.
    pub clears_strikes: bool,
    /// `dclenv` changed, and an identity belongs to one deployment.
    pub signs_out: bool,
    /// A link named a server: put [`Settings::pending_endpoint`] to the user.
    pub needs_approval: bool,
}

/// The resolved settings. See the [module](self) for an example.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pulse: Sourced<bool>,
    endpoint: Sourced<Option<Endpoint>>,
    realm: Sourced<Option<PulseRealm>>,
    dual_channel: Sourced<bool>,
    livekit: Sourced<bool>,
    archipelago: Sourced<bool>,
    debug: Sourced<bool>,
    dclenv: Sourced<DclEnv>,
    /// The server that the current realm leads to, which counts while nothing else names one.
    discovered: Option<Endpoint>,
    /// What the latest link said about Pulse, while its endpoint awaits approval.
    pending: Option<Flags>,
    link_warnings: Vec<Warning>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            pulse: Sourced::by_default(false),
            endpoint: Sourced::by_default(None),
            realm: Sourced::by_default(None),
            dual_channel: Sourced::by_default(true),
            livekit: Sourced::by_default(true),
            archipelago: Sourced::by_default(true),
            debug: Sourced::by_default(false),
            dclenv: Sourced::by_default(DclEnv::default()),
            discovered: None,
            pending: None,
            link_warnings: Vec::new(),
        }
    }
}

impl Settings {
    /// Adds the command line, or whatever stands for it in the application.
    #[must_use]
    pub fn with_flags(mut self, flags: Flags) -> Self {
        if flags.dclenv.is_some() {
            // In this one setting a flag beats the launch link, even if that was added first.
            self.dclenv = Sourced::by_default(DclEnv::default());
        }
        self.apply(flags, Source::Flag);
        self
    }

    /// Turns Pulse on with a server that the application has chosen.
    #[must_use]
    pub fn with_pulse_server(mut self, endpoint: Endpoint) -> Self {
        self.switch(Switch::PulseServer(endpoint));
        self
    }

    /// Adds `PULSE_SERVER` and `PULSE_REALM`; pass `|name| std::env::var(name).ok()`.
    pub fn with_environment(
        mut self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, SettingsError> {
        let read = |name| variable(name).filter(|value| !value.trim().is_empty());
        let mut flags = Flags::default();
        if let Some(text) = read("PULSE_SERVER") {
            let named = |cause| SettingsError::Endpoint { name: "PULSE_SERVER", cause };
            flags.pulse_server = Some(text.parse().map_err(named)?);
        }
        flags.pulse_realm = read("PULSE_REALM").map(|text| text.parse()).transpose()?;
        self.apply(flags, Source::Environment);
        Ok(self)
    }

    /// Adds the link that the application was started with. Unlike a later link, it yields to a
    /// `dclenv` flag. Its endpoint needs approval like any other.
    #[must_use]
    pub fn with_launch_link(mut self, link: &Deeplink) -> Self {
        let mut link = link.clone();
        if self.dclenv.source == Source::Flag {
            link.flags.dclenv = None;
        }
        self.apply_link(&link);
        self
    }

    /// Applies a link, before or after login.
    ///
    /// If it names a server other than the current one, that server, its `pulse-realm` and the
    /// turning on of Pulse wait for [`Self::approve_endpoint`]: whoever wrote the link would
    /// otherwise be sent the user's signed handshake. A newer such link replaces a waiting one.
    pub fn apply_link(&mut self, link: &Deeplink) -> Effects {
        self.link_warnings = link.warnings().to_vec();
        let mut flags = link.flags.clone();
        let stranger = flags.pulse_server.take_if(|named| *named != self.pulse_endpoint());
        let held = stranger.map(|endpoint| Flags {
            pulse_server: Some(endpoint),
            pulse_realm: flags.pulse_realm.take(),
            pulse: flags.pulse.take_if(|enabled| *enabled).or(flags.pulse),
            ..Flags::default()
        });
        let effects = Effects { needs_approval: held.is_some(), ..self.apply(flags, Source::Link) };
        self.pending = held.or(self.pending.take());
        effects
    }

    /// The server that a link named and that is not used until the application approves it.
    pub fn pending_endpoint(&self) -> Option<&Endpoint> {
        self.pending.as_ref()?.pulse_server.as_ref()
    }

    /// Accepts the pending server. Does nothing unless `endpoint` is that server, so the answer to
    /// one link can never approve the next.
    pub fn approve_endpoint(&mut self, endpoint: &Endpoint) -> Effects {
        let held = self.take_pending(endpoint);
        held.map(|flags| self.apply(flags, Source::Link)).unwrap_or_default()
    }

    /// Forgets the pending server, if it is `endpoint`, and leaves Pulse as it was.
    pub fn reject_endpoint(&mut self, endpoint: &Endpoint) {
        self.take_pending(endpoint);
    }

    /// Applies a change that the user made in the running application.
    pub fn switch(&mut self, switch: Switch) -> Effects {
        self.apply(switch.into(), Source::Runtime)
    }

    /// Takes the remote feature flag for Pulse, which counts while nothing else has a say.
    pub fn set_remote_flag(&mut self, enabled: bool) {
        self.pulse.offer(Some(enabled), Source::RemoteFlag);
    }

    /// Whether to connect to Pulse.
    pub fn pulse_enabled(&self) -> bool {
        self.pulse.value || self.source(Setting::PulseEnabled) == Source::Realm
    }

    /// The Pulse server: the one named, or else the [realm's](crate::Discovery), or else that of
    /// [`Self::dclenv`].
    pub fn pulse_endpoint(&self) -> Endpoint {
        let named = self.endpoint.value.as_ref().or(self.discovered.as_ref());
        named.cloned().unwrap_or_else(|| self.dclenv().pulse_endpoint())
    }

    pub(crate) fn names_pulse_server(&self) -> bool {
        self.endpoint.value.is_some()
    }

    pub(crate) fn set_discovered_server(&mut self, endpoint: Option<Endpoint>) {
        self.discovered = endpoint;
    }

    /// The name to announce to Pulse in place of the realm's own.
    pub fn pulse_realm(&self) -> Option<&str> {
        self.realm.value.as_ref().map(PulseRealm::as_str)
    }

    /// Whether movement also goes to the main or island room while Pulse carries it.
    pub fn dual_channel(&self) -> bool {
        self.dual_channel.value
    }

    /// Whether LiveKit rooms are joined at all.
    pub fn livekit_enabled(&self) -> bool {
        self.livekit.value
    }

    /// Whether islands are joined. Scene rooms and a realm's one main room do not depend on it.
    pub fn archipelago_enabled(&self) -> bool {
        self.archipelago.value
    }

    /// Whether to show the Multiplayer Debug panel.
    pub fn multiplayer_debug(&self) -> bool {
        self.debug.value
    }

    /// The deployment of each group of services.
    pub fn dclenv(&self) -> DclEnv {
        self.dclenv.value
    }

    /// Where a setting's present value came from.
    pub fn source(&self, setting: Setting) -> Source {
        let is_discovered = self.discovered.is_some();
        match setting {
            Setting::PulseEnabled if is_discovered && self.pulse.source == Source::Default => {
                Source::Realm
            }
            Setting::PulseEnabled => self.pulse.source,
            Setting::PulseEndpoint if self.endpoint.value.is_some() => self.endpoint.source,
            Setting::PulseEndpoint if is_discovered => Source::Realm,
            Setting::PulseEndpoint | Setting::DclEnv => self.dclenv.source,
            Setting::PulseRealm => self.realm.source,
            Setting::DualChannel => self.dual_channel.source,
            Setting::LiveKitEnabled => self.livekit.source,
            Setting::ArchipelagoEnabled => self.archipelago.source,
            Setting::MultiplayerDebug => self.debug.source,
        }
    }

    /// What was ignored in the latest link, and what is doubtful about the result.
    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let is_deaf = !self.pulse_enabled() && !self.livekit_enabled() && self.pending.is_none();
        self.link_warnings.iter().cloned().chain(is_deaf.then_some(Warning::NoAvatarSource))
    }

    fn take_pending(&mut self, endpoint: &Endpoint) -> Option<Flags> {
        self.pending.take_if(|held| held.pulse_server.as_ref() == Some(endpoint))
    }

    fn apply(&mut self, flags: Flags, source: Source) -> Effects {
        let clears_strikes = flags.pulse == Some(true) || flags.pulse_server.is_some();
        let implied = (flags.pulse_server.is_some() || flags.pulse_realm.is_some()).then_some(true);
        if let (Some(held), Some(false), Source::Link | Source::Runtime) =
            (&mut self.pending, flags.pulse, source)
        {
            // An approval that comes later must not undo this.
            held.pulse = Some(false);
        }
        let dclenv = self.dclenv();
        self.pulse.offer(flags.pulse.or(implied), source);
        self.endpoint.offer(flags.pulse_server.map(Some), source);
        self.realm.offer(flags.pulse_realm.map(Some), source);
        self.dual_channel.offer(flags.dual_channel, source);
        self.livekit.offer(flags.livekit, source);
        self.archipelago.offer(flags.archipelago, source);
        self.debug.offer(flags.multiplayer_debug, source);
        self.dclenv.offer(flags.dclenv, source);
        Effects { clears_strikes, signs_out: dclenv != self.dclenv(), needs_approval: false }
    }
}
