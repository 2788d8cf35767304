//! A running client with someone watching: a live view on a terminal, and lines otherwise.

mod lines;
mod news;
mod view;

use std::time::Duration;

use comms_livekit::RoomDriver;
use pulse_core::connection::PulseState;
use pulse_core::debug::Snapshot;
use pulse_core::rooms::RoomKind;
use pulse_core::{Client, Instant};
use pulse_enet::{BackgroundClient, PulseClient, clock};

use self::news::{News, Reporter};
use crate::failure::{Failure, Outcome};
use crate::output::Output;
use crate::stop;
use crate::walker::Walker;
use crate::world::Plot;

/// What `demo` and `join` have in common.
pub(crate) struct Stay {
    pub(crate) client: PulseClient,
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
}

/// Parses `--seconds`.
pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    let span = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    span.ok_or_else(|| "expected a number of seconds, such as 5 or 0.5".into())
}

/// Runs until the time is up, the user quits or nothing is left to try; then prints the snapshot.
pub(crate) fn run(stay: Stay, output: Output) -> Outcome {
    let Stay { client, has_rooms, spot, plots, length, chat, greeting, is_scriptable } = stay;
    let now = clock::now();
    let (mut client, mut walker) = (client, Walker::new(now, spot));
    walker.advance(now, &mut client);
    let mut player = Player {
        rooms: has_rooms.then(RoomDriver::new).transpose().map_err(Failure::job)?,
        client: client.spawn()?,
        walker,
        reporter: Reporter::new(now),
        unsent_chat: chat,
        ends: length.map(|length| now + length),
        has_connected: false,
    };
    if output.is_interactive() {
        view::run(&mut player, &plots, greeting)?;
    } else {
        greeting.into_iter().for_each(crate::output::note);
        lines::run(&mut player, output, is_scriptable)?;
    }

    let snapshot = player.client.lock().snapshot(clock::now());
    let panel: Vec<_> = snapshot.panel().iter().map(ToString::to_string).collect();
    output.emit(&snapshot, panel.join("\n"))?;
    player.verdict(&snapshot)
}

struct Player {
    client: BackgroundClient,
    rooms: Option<RoomDriver>,
    walker: Walker,
    reporter: Reporter,
    unsent_chat: Vec<String>,
    ends: Option<Instant>,
    has_connected: bool,
}

impl Player {
    /// One frame. `None` once the stay is over.
    fn step(&mut self) -> Option<Vec<News>> {
        let now = clock::now();
        let mut client = self.client.lock();
        self.walker.advance(now, &mut client);
        if let Some(rooms) = &mut self.rooms {
            rooms.drive(&mut client, now);
        }
        let mut news = self.reporter.collect(now, &mut client);
        // An island that opens later would miss a line sent through the scene room alone.
        if client.rooms().is_connected(RoomKind::Realm) {
            for text in self.unsent_chat.drain(..) {
                news.push(self.reporter.own_chat(now, &text, client.send_chat(now, &text)));
            }
        }
        self.has_connected |= is_connected(&client);
        let is_over = stop::requested()
            || self.ends.is_some_and(|end| end <= now)
            || self.has_given_up(&client) && news.is_empty();
        (!is_over).then_some(news)
    }

    fn has_given_up(&self, client: &Client) -> bool {
        let pulse = client.session().connection().state();
        let rooms_are_over = self.rooms.is_none() || client.rooms().status().comms_on_hold;
        let pulse_is_over = matches!(pulse, PulseState::Dead | PulseState::DisabledForSession)
            || pulse == PulseState::Off && self.rooms.is_some();
        rooms_are_over && pulse_is_over
    }

    fn verdict(&self, snapshot: &Snapshot) -> Outcome {
        let has_failed =
            self.has_given_up(&self.client.lock()) || !self.has_connected && !stop::requested();
        let causes = [&snapshot.pulse_last_disconnect, &snapshot.rooms.last_room_error];
        let causes: Vec<_> =
            causes.into_iter().filter(|cause| !cause.is_empty()).cloned().collect();
        match (has_failed, self.has_connected) {
            (false, _) => Ok(()),
            (true, true) => Err(Failure::job(format!("disconnected: {}", causes.join("; ")))),
            (true, false) if causes.is_empty() => Err(Failure::job("no server answered in time")),
            (true, false) => Err(Failure::job(format!("could not connect: {}", causes.join("; ")))),
        }
    }
}

fn is_connected(client: &Client) -> bool {
    client.session().connection().state() == PulseState::Established
        || RoomKind::ALL.iter().any(|&room| client.rooms().is_connected(room))
}
