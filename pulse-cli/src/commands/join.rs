//! `pulse join`.

use std::fs::File;
use std::io::{LineWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pulse_core::decoder::TraceEntry;
use pulse_core::profile::Profile;
use pulse_core::rooms::Gatekeeper;
use pulse_core::settings::parse_parcel;
use pulse_core::{Client, Destination, Emote, Parcel, ParcelGrid};
use pulse_enet::{PulseClient, clock, identity};

use super::settings::SettingsArgs;
use crate::failure::{Failure, Outcome};
use crate::live::{self, Stay};
use crate::output::{self, Output};
use crate::stop;
use crate::world::Plot;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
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
    #[arg(long, value_name = "URL", requires = "scene")]
    gatekeeper: Option<Gatekeeper>,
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
}

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    let link = args.settings.link()?.unwrap_or_default();
    let settings = args.settings.settings()?;
    let realm = args.realm.as_deref().or(link.realm()).unwrap_or("main");
    let realm: Destination =
        realm.parse().map_err(|error| Failure::input(format!("bad realm: {error}")))?;
    if !settings.pulse_enabled() && !realm.has_rooms() {
        return Err(Failure::input(
            "nothing to join: name a server with --pulse-server HOST:PORT, a realm with --realm URL, \
             or pass --pulse for Decentraland's public server",
        ));
    }
    if !args.say.is_empty() && !realm.has_rooms() {
        return Err(Failure::input("chat travels through rooms, so --say needs --realm URL"));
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
    settings.warnings().for_each(|warning| output::note(format_args!("warning: {warning}")));
    let identity = match &args.identity {
        Some(path) => identity::load_or_create(path).map_err(Failure::input)?,
        None => identity::guest()?,
    };

    let now = clock::now();
    let builder =
        args.gatekeeper.into_iter().fold(Client::builder(settings), |b, url| b.gatekeeper(url));
    let mut client = PulseClient::new(builder)?;
    let mut profile = Profile::new(args.name);
    profile.is_guest = identity.is_guest();
    client.sign_in(now, identity);
    client.set_profile(now, profile).map_err(Failure::input)?;
    if let Some(id) = args.emote {
        client.play_emote(now, Emote::new(id)).map_err(Failure::input)?;
    }
    let plots =
        Vec::from_iter(args.scene.map(|id| Plot { id, south_west: parcel, north_east: parcel }));
    plots.iter().for_each(|plot| client.start_scene(now, &plot.id, plot.scope()));
    let has_rooms = realm.has_rooms();
    client.join(now, realm);

    let write_failure = Arc::new(OnceLock::new());
    if let Some(path) = &args.record {
        client = client.with_recorder(trace_writer(path, Arc::clone(&write_failure))?);
    }
    stop::catch_signals()?;
    let stay = Stay {
        client,
        has_rooms,
        spot: parcel.origin().map(|edge| edge + Parcel::SIZE / 2.0),
        plots,
        length: args.seconds,
        chat: args.say,
        greeting: None,
        is_scriptable: true,
    };
    live::run(stay, output)?;
    write_failure.get().map_or(Ok(()), |cause| Err(Failure::job(cause)))
}

/// Writes line by line, so that a killed client still leaves a trace.
fn trace_writer(
    path: &Path,
    failure: Arc<OnceLock<String>>,
) -> Outcome<impl FnMut(TraceEntry) + use<>> {
    let what = format!("cannot write the trace {}", path.display());
    let file = File::create(path).map_err(|error| Failure::input(format!("{what}: {error}")))?;
    let mut file = LineWriter::new(file);
    Ok(move |entry| {
        if failure.get().is_none()
            && let Err(error) = writeln!(file, "{entry}")
        {
            failure.get_or_init(|| format!("{what}: {error}"));
        }
    })
}
