//! A running client with someone watching: a live view on a terminal, and lines otherwise.

mod lines;
mod player;
mod report;
mod view;
mod voice;

use std::time::Duration;

use pulse_client::{GameClient, clock};

use self::player::{Company, Player};
use self::report::Reporter;
pub(crate) use self::voice::{VoiceArgs, VoiceJobs};
use crate::client::StartupRetry;
use crate::failure::Outcome;
use crate::output::Output;
use crate::walker::Walker;
use crate::world::Plot;

/// What `demo` and `join` have in common.
pub(crate) struct RunOptions {
    pub(crate) client: GameClient,
    pub(crate) has_rooms: bool,
    /// World x and z to start at.
    pub(crate) spot: [f32; 2],
    /// The scenes to outline on the map.
    pub(crate) plots: Vec<Plot>,
    pub(crate) length: Option<Duration>,
    /// Lines of chat to send once a room is connected.
    pub(crate) chat: Vec<String>,
    /// A first line for the log.
    pub(crate) greeting: Option<String>,
    /// Whether `--json` prints events before the snapshot, and piped input is chat.
    pub(crate) is_scriptable: bool,
    pub(crate) pulse_choice: PulseChoice,
    pub(crate) voice_jobs: VoiceJobs,
}

/// Which Pulse server may be dialled. The settings alone would fall back on the public one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PulseChoice {
    /// The user named one, or asked for the public one.
    Named,
    /// Only the realm's.
    Realm,
    /// Only the realm's, and Pulse is held off until the realm has named it.
    AwaitingRealm,
}

/// Parses `--seconds`.
pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    let span = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    span.ok_or_else(|| "expected a number of seconds, such as 5 or 0.5".into())
}

/// Runs until the time is up, the user quits or nothing is left to try; then prints the snapshot.
pub(crate) fn run(options: RunOptions, output: Output) -> Outcome {
    let now = clock::now();
    let (mut client, mut walker) = (options.client, Walker::new(now, options.spot));
    walker.advance(now, &mut client);
    let mut player = Player {
        voice: client.voice(),
        voice_jobs: options.voice_jobs,
        client: client.spawn()?,
        has_rooms: options.has_rooms,
        pulse_choice: options.pulse_choice,
        walker,
        reporter: Reporter::new(now),
        retry: StartupRetry::new(now),
        unsent_chat: options.chat,
        ends: options.length.map(|length| now + length),
        outlives_session: output.is_interactive(),
        has_connected: false,
        company: if options.is_scriptable { Company::NotOnPulse } else { Company::Settled },
    };
    let shown = if output.is_interactive() {
        view::run(&mut player, &options.plots, options.greeting)
    } else {
        options.greeting.into_iter().for_each(crate::output::note);
        lines::run(&mut player, output, options.is_scriptable)
    };
    let mut snapshot = player.client.lock().snapshot(clock::now());
    player.voice.mark_speaking(&mut snapshot);
    let voice_outcome = std::mem::take(&mut player.voice_jobs).finish();
    shown?;

    let panel: Vec<_> = snapshot.panel().iter().map(ToString::to_string).collect();
    output.emit(&snapshot, panel.join("\n"))?;
    voice_outcome.and(player.verdict(&snapshot))
}
