//! `pulse settings`, and the flags that it shares with `pulse join`.

use pulse_core::link::Endpoint;
use pulse_core::settings::{DclEnv, Deeplink, Flags, PulseRealm, Setting, Settings};
use pulse_core::text::Escaped;
use serde_json::{Map, Value, json};

use crate::failure::{Failure, Outcome};
use crate::output::Output;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    settings: SettingsArgs,
}

/// A deeplink and the flags that choose transports.
#[derive(Debug, clap::Args)]
pub(crate) struct SettingsArgs {
    /// A deeplink, such as 'decentraland://open?pulse-server=127.0.0.1:7777'
    link: Option<String>,
    /// The same as LINK
    #[arg(long, value_name = "LINK", conflicts_with = "link")]
    fake_deeplink: Option<String>,
    /// Use Pulse, on Decentraland's public server unless another is named
    #[arg(long)]
    pulse: bool,
    /// Leave Pulse off unless the link turns it on
    #[arg(long)]
    no_pulse: bool,
    /// Use Pulse on this server [env: PULSE_SERVER]
    #[arg(long, value_name = "HOST:PORT")]
    pulse_server: Option<Endpoint>,
    /// Use Pulse, under this name in place of the realm's [env: PULSE_REALM]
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
    /// Decentraland's deployment: org, zone, today, or a mix such as comms::zone,org
    #[arg(long, value_name = "ENV")]
    dclenv: Option<DclEnv>,
}

impl SettingsArgs {
    /// The link, which may also name a realm and a position.
    pub(crate) fn link(&self) -> Outcome<Option<Deeplink>> {
        // Parsed here because clap would echo a bad link whole, with any token in it.
        let text = self.link.as_ref().or(self.fake_deeplink.as_ref());
        text.map(|text| text.parse()).transpose().map_err(Failure::input)
    }

    /// What the flags, the environment and the link resolve to. Typing a link approves its server.
    pub(crate) fn settings(&self) -> Outcome<Settings> {
        let either = |on: bool, off: bool| (on || off).then_some(!off);
        let mut flags = Flags::default();
        flags.pulse = either(self.pulse, self.no_pulse);
        flags.pulse_server = self.pulse_server.clone();
        flags.pulse_realm = self.pulse_realm.clone();
        flags.dual_channel = either(self.livekit_movement, self.no_livekit_movement);
        flags.livekit = self.no_livekit.then_some(false);
        flags.dclenv = self.dclenv;

        let mut settings = Settings::default()
            .with_flags(flags)
            .with_environment(|name| std::env::var(name).ok())
            .map_err(Failure::input)?
            .with_launch_link(&self.link()?.unwrap_or_default());
        if let Some(endpoint) = settings.pending_endpoint().cloned() {
            settings.approve_endpoint(&endpoint);
        }
        Ok(settings)
    }
}

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    let link = args.settings.link()?.unwrap_or_default();
    let settings = args.settings.settings()?;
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
