//! `pulse join`.

mod target;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pulse_client::{
    Deeplink, Emote, Gatekeeper, Parcel, ParcelGrid, Profile, ProfileService, ProfileSource,
    Setting, SettingSource, Switch, TraceEntry, Warning, clock, identity,
};
use pulse_core::settings::parse_parcel;

use self::target::Target;
use super::settings::SettingsArgs;
use crate::failure::{Failure, Outcome};
use crate::live::{self, PulseChoice, RunOptions, VoiceArgs};
use crate::output::{self, Output};
use crate::world::Plot;
use crate::{address, client, stop};

const EXAMPLES: &str = "Examples:
  pulse join http://127.0.0.1:8000    A realm: its rooms and its Pulse server
  pulse join 127.0.0.1:7777           Pulse alone, in realm \"main\"
  pulse join http://127.0.0.1:8000 --scene plaza --seconds 5 --json
  echo hello | pulse join http://127.0.0.1:8000 --name Ada --seconds 3
  pulse join http://127.0.0.1:8000 --voice-in hello.wav --voice-out heard";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A realm's URL, a Pulse server as HOST:PORT, or a deeplink
    target: Option<String>,
    #[command(flatten)]
    settings: SettingsArgs,
    /// A realm's URL, which brings its rooms, or a bare name for Pulse alone [default: main]
    #[arg(long, value_name = "NAME_OR_URL")]
    realm: Option<String>,
    /// The parcel to stand on [default: 0,0]
    #[arg(long, value_name = "X,Z", allow_hyphen_values = true, value_parser = parse_parcel)]
    position: Option<Parcel>,
    /// Sign in as the identity in this file; if there is none, store a new guest there
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// The name that others see
    #[arg(long, default_value = "Guest")]
    name: String,
    /// Take the parcel for a scene with this id, and join its room
    #[arg(long, value_name = "ID")]
    scene: Option<String>,
    /// Where to ask for the scene's room, if the realm has no gatekeeper of its own
    #[arg(long, value_name = "URL", requires = "scene", value_parser = address::gatekeeper)]
    gatekeeper: Option<Gatekeeper>,
    /// Fetch profiles from this service [default: the one that the realm names]
    #[arg(long, value_name = "URL", value_parser = address::profile_service)]
    lambdas: Option<ProfileService>,
    /// Play this emote in a loop
    #[arg(long, value_name = "ID")]
    emote: Option<String>,
    /// Say this in chat once in a room; lines piped to stdin are said too
    #[arg(long, value_name = "TEXT")]
    say: Vec<String>,
    /// Write what the Pulse server sends to a trace, for `pulse replay`
    #[arg(long, value_name = "TRACE")]
    record: Option<PathBuf>,
    /// Stop after this long [default: when you quit]
    #[arg(long, value_parser = live::seconds)]
    seconds: Option<Duration>,
    #[command(flatten)]
    voice: VoiceArgs,
}

impl Args {
    /// Moves the target to the flag that it stands for, and returns the link.
    fn resolve_target(&mut self) -> Outcome<Deeplink> {
        let Some(text) = self.target.take() else { return self.settings.link(None) };
        let has_server = self.settings.pulse_server.is_some();
        match (Target::of(&text)?, &self.realm) {
            (Target::Link, _) => return self.settings.link(Some(&text)),
            (Target::Realm, Some(_)) => {
                return Err(Failure::input("two realms were given; leave out --realm"));
            }
            (Target::Address(_), Some(_)) if has_server => {
                return Err(Failure::input("two servers were given; leave out --pulse-server"));
            }
            (Target::Address(server), Some(_)) => self.settings.pulse_server = Some(server),
            (Target::Address(server), None) if !has_server => match target::realm_at(&server)? {
                Some(url) => {
                    output::note(format_args!(
                        "note: {server} is a realm's HTTP port, so joining {url}"
                    ));
                    self.realm = Some(url);
                }
                None => self.settings.pulse_server = Some(server),
            },
            (Target::Realm | Target::Address(_), None) => self.realm = Some(text),
        }
        self.settings.link(None)
    }
}

pub(crate) fn run(mut args: Args, output: Output) -> Outcome {
    let link = args.resolve_target()?;
    let mut settings = args.settings.settings(&link)?;
    let pulse_choice = args.settings.pulse_choice(&link, &settings);
    let may_find_pulse = pulse_choice == PulseChoice::AwaitingRealm
        || settings.source(Setting::PulseEnabled) == SettingSource::Default;
    if pulse_choice == PulseChoice::AwaitingRealm {
        settings.switch(Switch::Pulse(false));
    }
    let realm = args.realm.as_deref().or(link.realm()).unwrap_or("main");
    let realm = address::realm(realm, settings.pulse_enabled())?;
    if !settings.pulse_enabled() && !realm.has_rooms() {
        return Err(Failure::input(if may_find_pulse {
            "nothing to join: name a realm (pulse join URL) or a server (pulse join HOST:PORT), \
             or pass --pulse for Decentraland's public server"
        } else {
            "nothing to join: Pulse is switched off, and only a realm's URL brings rooms"
        }));
    }
    if !args.say.is_empty() && !realm.has_rooms() {
        return Err(Failure::input("chat travels through rooms, so --say needs --realm URL"));
    }
    if let Some(flag) = args.voice.first_flag().filter(|_| !realm.has_rooms()) {
        let cause = format!("voice travels through rooms, so {flag} needs --realm URL");
        return Err(Failure::input(cause));
    }
    let parcel = args.position.or(link.position()).unwrap_or_default();
    if !ParcelGrid::default().contains(parcel) {
        let cause = format!(
            "parcel {parcel} is outside the grid (x -152 to 165, z -152 to 160), where Pulse cannot show you"
        );
        if !realm.has_rooms() {
            return Err(Failure::input(cause));
        }
        output::note(format_args!("warning: {cause}"));
    }
    for warning in settings.warnings() {
        if !(may_find_pulse && warning == Warning::NoAvatarSource) {
            output::note(format_args!("warning: {warning}"));
        }
    }
    let identity = match &args.identity {
        Some(path) => identity::load_or_create(path).map_err(Failure::input)?,
        None => identity::guest()?,
    };

    let mut builder = client::builder(settings);
    if let Some(url) = args.gatekeeper {
        builder = builder.configure(|client| client.gatekeeper(url));
    }
    if let Some(service) = args.lambdas {
        builder =
            builder.configure(|client| client.profile_source(ProfileSource::Service(service)));
    }
    let (trace, write_failure) = (Arc::<OnceLock<File>>::default(), Arc::new(OnceLock::new()));
    if let Some(path) = &args.record {
        builder = builder.recorder(trace_writer(path, &trace, &write_failure));
    }
    let (mut client, now) = (builder.build().map_err(Failure::job)?, clock::now());
    client.sign_in(now, identity);
    client.set_profile(now, Profile::new(args.name)).map_err(Failure::input)?;
    if let Some(id) = args.emote {
        client.play_emote(now, Emote::new(id)).map_err(Failure::input)?;
    }
    let plots =
        Vec::from_iter(args.scene.map(|id| Plot { id, south_west: parcel, north_east: parcel }));
    plots.iter().for_each(|plot| client.start_scene(now, &plot.id, plot.scope()));
    let has_rooms = realm.has_rooms();
    let voice_jobs = args.voice.start(&client.voice())?;
    client.join(now, realm);

    // Last, so that bad usage leaves an earlier trace of that name as it was.
    if let Some(path) = &args.record {
        let file = File::create(path).map_err(|error| Failure::input(trace_error(path, &error)))?;
        trace.get_or_init(|| file);
    }
    stop::catch_signals()?;
    let options = RunOptions {
        client,
        has_rooms,
        spot: parcel.origin().map(|edge| edge + Parcel::SIZE / 2.0),
        plots,
        length: args.seconds,
        chat: args.say,
        greeting: None,
        is_scriptable: true,
        pulse_choice,
        voice_jobs,
    };
    live::run(options, output)?;
    write_failure.get().map_or(Ok(()), |cause| Err(Failure::job(cause)))
}

/// Writes line by line, so that a killed client still leaves a trace.
fn trace_writer(
    path: &Path,
    file: &Arc<OnceLock<File>>,
    failure: &Arc<OnceLock<String>>,
) -> impl FnMut(TraceEntry) + use<> {
    let (path, file, failure) = (path.to_owned(), Arc::clone(file), Arc::clone(failure));
    move |entry| {
        if let (Some(mut file), None) = (file.get(), failure.get())
            && let Err(error) = file.write_all(format!("{entry}\n").as_bytes())
        {
            failure.get_or_init(|| trace_error(&path, &error));
        }
    }
}

fn trace_error(path: &Path, error: &io::Error) -> String {
    format!("cannot write the trace {}: {error}", path.display())
}
