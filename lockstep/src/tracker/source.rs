//! A tracker's URL: its protocol, its address, and which of its bodies are the head and the wand.

use std::str::FromStr;

use super::TrackerError;
use super::dtrack::{self, Target};
use super::vrpn::{self, Sensor};

#[derive(Debug)]
pub(super) struct Source {
    /// `HOST:PORT`.
    pub(super) address: String,
    pub(super) protocol: Protocol,
}

#[derive(Debug)]
pub(super) enum Protocol {
    Dtrack(dtrack::Selection),
    Vrpn(vrpn::Selection),
}

type Options<'a> = [(String, &'a str)];

impl FromStr for Source {
    type Err = TrackerError;

    fn from_str(url: &str) -> Result<Self, TrackerError> {
        parse(url.trim()).map_err(|problem| TrackerError::Url(format!("\"{url}\": {problem}")))
    }
}

fn parse(url: &str) -> Result<Source, String> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let place = place.trim_end_matches('/');
    let options: Vec<_> = (query.split('&').filter(|pair| !pair.is_empty()))
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .map(|(key, value)| (key.to_ascii_lowercase(), value))
        .collect();
    match scheme.to_ascii_lowercase().as_str() {
        "dtrack" => {
            allow_only(&options, &["head", "wand"])?;
            let head = choose(&options, "head", 0, |id| id.parse().ok())?;
            let wand = choose(&options, "wand", Target::Flystick(0), |text| {
                match text.to_ascii_lowercase().strip_prefix("body:") {
                    Some(id) => id.parse().ok().map(Target::Body),
                    None => text.parse().ok().map(Target::Flystick),
                }
            })?;
            let protocol = Protocol::Dtrack(dtrack::Selection { head, wand });
            Ok(Source { address: address(place, Some("0.0.0.0"), 5000)?, protocol })
        }
        "vrpn" => {
            allow_only(&options, &["head", "wand", "buttons", "axes"])?;
            let (device, place) = place.rsplit_once('@').unwrap_or(("", place));
            let protocol = Protocol::Vrpn(select_sensors(device, &options)?);
            Ok(Source { address: address(place, None, 3883)?, protocol })
        }
        _ => Err("a tracker is dtrack://ADDRESS:PORT or vrpn://DEVICE@HOST".into()),
    }
}

fn select_sensors(device: &str, options: &Options<'_>) -> Result<vrpn::Selection, String> {
    let sensor = |device: &str, index| Sensor { device: device.to_owned(), index };
    let parse = |text: &str| match (text.parse(), text.rsplit_once(':')) {
        (Ok(index), _) => Some(sensor(device, index)),
        (_, Some((device, index))) => Some(sensor(device, index.parse().ok()?)),
        (_, None) => Some(sensor(text, 0)),
    };
    let wand = choose(options, "wand", sensor(device, 1), parse)?;
    let of_wand = wand.as_ref().map_or(device, |wand| &wand.device);
    let controls = |key| choose(options, key, of_wand.to_owned(), |name| Some(name.to_owned()));
    Ok(vrpn::Selection {
        head: choose(options, "head", sensor(device, 0), parse)?,
        buttons: controls("buttons")?,
        axes: controls("axes")?,
        wand,
    })
}

fn allow_only(options: &Options<'_>, keys: &[&str]) -> Result<(), String> {
    match options.iter().find(|(key, _)| !keys.contains(&key.as_str())) {
        Some((key, _)) => Err(format!("no option is named {key}; there are {}", keys.join(", "))),
        None => Ok(()),
    }
}

/// `None` if the option says `none`.
fn choose<T>(
    options: &Options<'_>,
    key: &str,
    default: T,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    match options.iter().rfind(|(known, _)| known == key) {
        None => Ok(Some(default)),
        Some((_, value)) if value.eq_ignore_ascii_case("none") => Ok(None),
        Some((_, value)) => (parse(value).filter(|_| !value.is_empty()).map(Some))
            .ok_or_else(|| format!("{key} cannot be \"{value}\"; ids are numbers from 0")),
    }
}

fn address(place: &str, default_host: Option<&str>, default_port: u16) -> Result<String, String> {
    let (host, port) = match place.rsplit_once(':') {
        Some((host, port)) if !place.ends_with(']') => (host, Some(port)),
        // A number alone is a port, not the short form of an IP address.
        _ if place.parse::<u32>().is_ok() => ("", Some(place)),
        _ => (place, None),
    };
    let port = port.map_or(Ok(default_port), str::parse);
    let port = port.map_err(|_| "its port must be a number up to 65535")?;
    let host = Some(host).filter(|host| !host.is_empty()).or(default_host);
    Ok(format!("{}:{port}", host.ok_or("it names no host")?))
}
