//! Deeplinks, in the forms in which people paste them.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::error::excerpt;
use super::{Deployment, Flags, SettingsError, Warning};
use crate::Parcel;

/// What a link such as `decentraland://open?pulse=true&position=0,0` asks for.
///
/// Quotes, brackets and spaces round it, percent-encoding, `&amp;`, letter case and a missing
/// scheme make no difference. Unknown and empty parameters are skipped, and of a repeated one the
/// last counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Deeplink {
    pub(super) flags: Flags,
    realm: Option<String>,
    position: Option<Parcel>,
    warnings: Vec<Warning>,
}

impl Deeplink {
    /// The longest link.
    pub const MAX_BYTES: usize = 8192;

    /// The realm to go to: a name or a URL.
    pub fn realm(&self) -> Option<&str> {
        self.realm.as_deref()
    }

    /// The parcel to go to.
    pub fn position(&self) -> Option<Parcel> {
        self.position
    }

    /// The parameters that were ignored because of their values.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    fn read(&mut self, name: &str, value: &str) -> Result<(), SettingsError> {
        match name {
            "pulse" => self.flags.pulse = self.boolean(name, value),
            "dual-channel" => self.flags.dual_channel = self.boolean(name, value),
            "livekit" => self.flags.livekit = self.boolean(name, value),
            // A link can open the panel but not close it.
            "multiplayer_debug" | "livekit_debug" => match value.to_ascii_lowercase().as_str() {
                "true" | "1" => self.flags.multiplayer_debug = Some(true),
                "false" | "0" => {}
                _ => self.ignore(name, value, "true or 1"),
            },
            "pulse-server" => {
                let named = |cause| SettingsError::Endpoint { name: "pulse-server", cause };
                self.flags.pulse_server = Some(value.parse().map_err(named)?);
            }
            "pulse-realm" => self.flags.pulse_realm = Some(value.parse()?),
            "dclenv" => self.flags.dclenv = Some(value.parse()?),
            "realm" => self.realm = Some(value.to_owned()),
            "position" => match parse_parcel(value) {
                Ok(parcel) => self.position = Some(parcel),
                Err(_) => self.ignore(name, value, "a parcel such as -9,12"),
            },
            _ => {}
        }
        Ok(())
    }

    fn boolean(&mut self, name: &str, value: &str) -> Option<bool> {
        match value.to_ascii_lowercase().as_str() {
            "true" | "1" | "yes" => Some(true),
            "false" | "0" | "no" => Some(false),
            _ => {
                self.ignore(name, value, "true or false");
                None
            }
        }
    }

    fn ignore(&mut self, name: &str, value: &str, expected: &'static str) {
        let (name, value) = (name.to_owned(), excerpt(value));
        self.warnings.push(Warning::IgnoredValue { name, value, expected });
    }
}

impl FromStr for Deeplink {
    type Err = SettingsError;

    fn from_str(pasted: &str) -> Result<Self, Self::Err> {
        if pasted.len() > Self::MAX_BYTES {
            return Err(SettingsError::LinkLength(pasted.len()));
        }
        let text = unwrapped(pasted);
        // A link taken from inside another is encoded as a whole, so it reads as names without values.
        let text = if text.contains('=') {
            text.to_owned()
        } else {
            let parts = form_urlencoded::parse(text.as_bytes()).map(|(name, _)| name);
            parts.collect::<Vec<_>>().join("&")
        };
        let text = text.split('#').next().unwrap_or_default();
        let (site, query) = split_query(text);

        let mut link = Self::default();
        link.flags.dclenv = deployment_of(site)?.map(Into::into);
        let query = query.replace("&amp;", "&");
        let parameters: BTreeMap<_, _> = form_urlencoded::parse(query.as_bytes())
            .map(|(name, value)| {
                (unwrapped(&name).to_ascii_lowercase(), unwrapped(&value).to_owned())
            })
            .filter(|(_, value)| !value.is_empty())
            .collect();
        parameters.iter().try_for_each(|(name, value)| link.read(name, value))?;
        Ok(link)
    }
}

/// Reads a parcel written `x,z`.
pub fn parse_parcel(text: &str) -> Result<Parcel, SettingsError> {
    let axis = |digits: &str| digits.trim().parse().ok();
    (text.split_once(',').and_then(|(x, z)| Some(Parcel::new(axis(x)?, axis(z)?))))
        .ok_or_else(|| SettingsError::Parcel(excerpt(text)))
}

fn unwrapped(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\"'`<>“”‘’«»\u{feff}\u{200b}".contains(c))
}

/// The part before the parameters, and the parameters. Some launchers leave out the `?`.
fn split_query(text: &str) -> (&str, &str) {
    let head = &text[..text.find('=').unwrap_or(text.len())];
    let start = match (head.find('?'), head.rfind('/')) {
        (Some(mark), _) => mark + 1,
        _ if head.len() == text.len() => text.len(),
        (None, slash) => slash.map_or(0, |slash| slash + 1),
    };
    text.split_at(start)
}

/// Checks that a link is Decentraland's, and returns the deployment that its host implies.
fn deployment_of(site: &str) -> Result<Option<Deployment>, SettingsError> {
    let site = site.to_ascii_lowercase();
    if site.is_empty() || site == "?" || site.starts_with("decentraland:") {
        return Ok(None);
    }
    let (scheme, rest) = site.split_once("://").unwrap_or(("https", &site));
    let authority = rest.split(['/', '?', '\\']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let is_under = |domain| {
        matches!(scheme, "http" | "https")
            && host.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'))
    };
    if is_under("decentraland.zone") {
        Ok(Some(Deployment::Zone))
    } else if is_under("decentraland.org") || is_under("mobile.dclexplorer.com") {
        Ok(None)
    } else if site.contains("://") {
        Err(SettingsError::NotALink(excerpt(&format!("{scheme}://{host}"))))
    } else {
        Err(SettingsError::NotALink(excerpt(host)))
    }
}
