//! `pulse settings`, and the flags that it shares with `pulse join`.

use pulse_client::{DclEnv, Deeplink, Endpoint, Escaped, Flags, PulseRealm, Setting, Settings};
use serde_json::{Map, Value, json};

use crate::address;
use crate::failure::{Failure, Outcome};
use crate::live::PulseChoice;
use crate::output::Output;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A deeplink, such as 'decentraland://open?pulse-server=127.0.0.1:7777'
    #[arg(conflicts_with = "fake_deeplink")]
    link: Option<String>,
    #[command(flatten)]
    settings: SettingsArgs,
}

/// The flags that choose transports.
#[derive(Debug, clap::Args)]
pub(crate) struct SettingsArgs {
    /// A deeplink, given as a flag
    #[arg(long, value_name = "LINK")]
    fake_deeplink: Option<String>,
    /// Use Pulse, on Decentraland's public server unless another is named
    #[arg(long)]
    pulse: bool,
    /// Leave Pulse off unless the link turns it on
    #[arg(long)]
    no_pulse: bool,
    /// Use Pulse on this server [env: PULSE_SERVER]
    #[arg(long, value_name = "HOST:PORT", value_parser = address::pulse_server)]
    pub(super) pulse_server: Option<Endpoint>,
    /// Go by this name on Pulse, in place of the realm's [env: PULSE_REALM]
    #[arg(long, value_name = "NAME")]
    pulse_realm: Option<PulseRealm>,
    /// Send movement to the island room as well as to Pulse (the default)
    #[arg(long, overrides_with = "no_livekit_movement")]
    livekit_movement: bool,
    /// Send no movement to the island room while Pulse carries it
    #[arg(long)]
    no_livekit_movement: bool,
    /// Join no LiveKit room
    #[arg(long)]
    no_livekit: bool,
    /// Join no island; scene rooms and main rooms stay
    #[arg(long)]
    no_archipelago: bool,
    /// Decentraland's deployment: org, zone, today, or a mix such as comms::zone,org
    #[arg(long, value_name = "ENV")]
    dclenv: Option<DclEnv>,
}

impl SettingsArgs {
    /// The link, given as `argument` or as a flag. It may also name a realm and a position.
    pub(crate) fn link(&self, argument: Option<&str>) -> Outcome<Deeplink> {
        if argument.is_some() && self.fake_deeplink.is_some() {
            return Err(Failure::input("two links were given; leave out --fake-deeplink"));
        }
        // Parsed here because clap would echo a bad link whole, with any token in it.
        let text = argument.or(self.fake_deeplink.as_deref());
        Ok(text.map(str::parse).transpose().map_err(Failure::input)?.unwrap_or_default())
    }

    /// Whether the user has chosen a Pulse server, given what [`Self::settings`] returned.
    pub(crate) fn pulse_choice(&self, link: &Deeplink, settings: &Settings) -> PulseChoice {
        let by_link = Settings::default().with_launch_link(link);
        let is_named = self.pulse
            || self.pulse_server.is_some()
            || variable("PULSE_SERVER").is_some_and(|server| !server.is_empty())
            || by_link.pulse_enabled()
            || by_link.pending_endpoint().is_some();
        match (is_named, settings.pulse_enabled()) {
            (true, _) => PulseChoice::Named,
            (false, true) => PulseChoice::AwaitingRealm,
            (false, false) => PulseChoice::Realm,
        }
    }

    /// What the flags, the environment and the link resolve to. Typing a link approves its server.
    pub(crate) fn settings(&self, link: &Deeplink) -> Outcome<Settings> {
        let either = |on: bool, off: bool| (on || off).then_some(!off);
        let mut flags = Flags::default();
        flags.pulse = either(self.pulse, self.no_pulse);
        flags.pulse_server = self.pulse_server.clone();
        flags.pulse_realm = self.pulse_realm.clone();
        flags.dual_channel = either(self.livekit_movement, self.no_livekit_movement);
        flags.archipelago = self.no_archipelago.then_some(false);
        flags.livekit = self.no_livekit.then_some(false);
        flags.dclenv = self.dclenv;

        let mut settings = Settings::default()
            .with_flags(flags)
            .with_environment(variable)
            .map_err(Failure::input)?
            .with_launch_link(link);
        if let Some(endpoint) = settings.pending_endpoint().cloned() {
            settings.approve_endpoint(&endpoint);
        }
        Ok(settings)
    }
}

/// Reads the environment, where a server is written as it is in a flag.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(if name == "PULSE_SERVER" { address::with_host(&value) } else { value })
}

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    let link = args.settings.link(args.link.as_deref())?;
    let settings = args.settings.settings(&link)?;
    let from = |setting| settings.source(setting).to_string();
    let rows = [
        ("pulse_enabled", json!(settings.pulse_enabled()), from(Setting::PulseEnabled)),
        (
            "pulse_endpoint",
            json!(settings.pulse_endpoint().to_string()),
            from(Setting::PulseEndpoint),
        ),
        ("pulse_realm", json!(settings.pulse_realm()), from(Setting::PulseRealm)),
        ("dual_channel", json!(settings.dual_channel()), from(Setting::DualChannel)),
        ("livekit_enabled", json!(settings.livekit_enabled()), from(Setting::LiveKitEnabled)),
        (
            "archipelago_enabled",
            json!(settings.archipelago_enabled()),
            from(Setting::ArchipelagoEnabled),
        ),
        ("multiplayer_debug", json!(settings.multiplayer_debug()), from(Setting::MultiplayerDebug)),
        ("dclenv", json!(settings.dclenv().to_string()), from(Setting::DclEnv)),
        ("gatekeeper_url", json!(settings.dclenv().gatekeeper_url()), from(Setting::DclEnv)),
        ("realm", json!(link.realm()), "link".into()),
        ("position", json!(link.position().map(|parcel| parcel.to_string())), "link".into()),
    ];
    let warnings: Vec<_> = settings.warnings().map(|warning| warning.to_string()).collect();

    let (mut summary, mut sources) = (Map::new(), Map::new());
    let mut lines = vec![format!("{:<18} {:<12} VALUE", "SETTING", "FROM")];
    for (key, value, source) in rows {
        if !value.is_null() {
            let shown = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            lines.push(format!("{key:<18} {source:<12} {}", Escaped(&shown)));
            sources.insert(key.into(), source.into());
        }
        summary.insert(key.into(), value);
    }
    lines.extend(warnings.iter().map(|warning| format!("warning: {warning}")));
    summary.insert("sources".into(), Value::Object(sources));
    summary.insert("warnings".into(), warnings.into());
    output.emit(&summary, lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: Args,
    }

    #[test]
    fn a_name_for_pulse_does_not_choose_the_public_server() {
        for (line, choice) in [
            ("pulse --dclenv zone", PulseChoice::Realm),
            ("pulse --pulse-realm side", PulseChoice::AwaitingRealm),
            ("pulse --pulse-realm side --pulse", PulseChoice::Named),
            ("pulse --pulse-server 7777 --no-pulse", PulseChoice::Named),
            ("pulse decentraland://open?pulse=true", PulseChoice::Named),
        ] {
            let Args { link, settings: flags } = Command::parse_from(line.split(' ')).args;
            let link = flags.link(link.as_deref()).expect("the link is good");
            let settings = flags.settings(&link).expect("the flags are good");
            assert_eq!(flags.pulse_choice(&link, &settings), choice, "{line}");
        }
    }
}
