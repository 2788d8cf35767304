//! Which of Decentraland's deployments serves each group of services.

use std::fmt;
use std::str::FromStr;

use super::SettingsError;
use super::error::excerpt;
use crate::link::Endpoint;

/// One of Decentraland's deployments. It prints as its top-level domain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deployment {
    /// Production.
    #[default]
    Org,
    /// Staging.
    Zone,
    /// Pre-release.
    Today,
}

impl Deployment {
    fn name(self) -> &'static str {
        match self {
            Self::Org => "org",
            Self::Zone => "zone",
            Self::Today => "today",
        }
    }

    fn named(word: &str) -> Result<Self, SettingsError> {
        let word = word.trim();
        [Self::Org, Self::Zone, Self::Today]
            .into_iter()
            .find(|deployment| deployment.name().eq_ignore_ascii_case(word))
            .ok_or_else(|| SettingsError::Deployment(excerpt(word)))
    }
}

impl fmt::Display for Deployment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Services that change deployment together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServiceGroup {
    /// Signing in.
    Auth,
    /// Content servers.
    Catalyst,
    /// The gatekeeper and Pulse.
    Comms,
    /// The events calendar.
    Events,
    /// The directory of places.
    Places,
    /// The back end of the mobile client.
    MobileBff,
    /// Device attestation.
    Attestation,
    /// Notifications.
    Notifications,
    /// Credits.
    CreditsServer,
    /// Profiles.
    Profile,
    /// The marketplace.
    Marketplace,
}

/// In the order of [`ServiceGroup`], which is also the canonical order.
const GROUPS: [&str; 11] = [
    "auth",
    "catalyst",
    "comms",
    "events",
    "places",
    "mobilebff",
    "attestation",
    "notifications",
    "creditsserver",
    "profile",
    "marketplace",
];

pub(super) fn group_names() -> String {
    GROUPS.join(", ")
}

/// A default deployment and the groups that differ from it, written like `comms::zone,org`.
///
/// It prints in a canonical form, and two are equal when they send every group to the same place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DclEnv {
    default: Deployment,
    groups: [Deployment; GROUPS.len()],
}

impl DclEnv {
    /// The deployment that serves a group.
    pub fn deployment(self, group: ServiceGroup) -> Deployment {
        self.groups[group as usize]
    }

    /// The public Pulse server. There is none on `today`, which uses that of `zone`.
    pub fn pulse_endpoint(self) -> Endpoint {
        let deployment = match self.deployment(ServiceGroup::Comms) {
            Deployment::Org => Deployment::Org,
            Deployment::Zone | Deployment::Today => Deployment::Zone,
        };
        format!("pulse-server.decentraland.{deployment}").parse().expect("the host name is valid")
    }

    /// Where scene rooms are asked for.
    pub fn gatekeeper_url(self) -> String {
        let deployment = self.deployment(ServiceGroup::Comms);
        format!("https://comms-gatekeeper.decentraland.{deployment}/get-scene-adapter")
    }
}

impl From<Deployment> for DclEnv {
    fn from(default: Deployment) -> Self {
        Self { default, groups: [default; GROUPS.len()] }
    }
}

impl FromStr for DclEnv {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let not_one_default = || SettingsError::DefaultDeployment(excerpt(text));
        let (mut default, mut groups) = (None, [None; GROUPS.len()]);
        for item in text.split(',').filter(|item| !item.trim().is_empty()) {
            if let Some((group, deployment)) = item.split_once("::") {
                let group = group.trim();
                let index = GROUPS.iter().position(|name| name.eq_ignore_ascii_case(group));
                let index = index.ok_or_else(|| SettingsError::ServiceGroup(excerpt(group)))?;
                groups[index] = Some(Deployment::named(deployment)?);
            } else if default.replace(Deployment::named(item)?).is_some() {
                return Err(not_one_default());
            }
        }
        let default = default.ok_or_else(not_one_default)?;
        Ok(Self { default, groups: groups.map(|deployment| deployment.unwrap_or(default)) })
    }
}

impl fmt::Display for DclEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (group, deployment) in GROUPS.into_iter().zip(self.groups) {
            if deployment != self.default {
                write!(f, "{group}::{deployment},")?;
            }
        }
        write!(f, "{}", self.default)
    }
}
