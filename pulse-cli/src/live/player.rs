//! The user's client, frame by frame, and how its run ends.

use std::time::Duration;

use pulse_client::{
    BackgroundClient, Client, ConnectionState, Instant, PulseState, RoomKind, Setting,
    SettingSource, Snapshot, Switch, Voice, clock,
};

use super::report::{LogEntry, Reporter};
use super::{PulseChoice, VoiceJobs};
use crate::client::StartupRetry;
use crate::failure::{Failure, Outcome};
use crate::stop;
use crate::walker::Walker;

/// How long we are alone on Pulse before the likely cause is told.
const ALONE_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Player {
    pub(super) client: BackgroundClient,
    pub(super) voice: Voice,
    pub(super) voice_jobs: VoiceJobs,
    pub(super) has_rooms: bool,
    pub(super) pulse_choice: PulseChoice,
    pub(super) walker: Walker,
    pub(super) reporter: Reporter,
    pub(super) retry: StartupRetry,
    pub(super) unsent_chat: Vec<String>,
    pub(super) ends: Option<Instant>,
    /// Whether the run goes on after a server has ended the session, for the user to read why.
    pub(super) outlives_session: bool,
    pub(super) has_connected: bool,
    pub(super) company: Company,
}

/// Whether anyone else has been seen.
#[derive(Clone, Copy)]
pub(super) enum Company {
    NotOnPulse,
    AloneSince(Instant),
    /// Someone was seen, or the user has been told that nobody was.
    Settled,
}

impl Player {
    /// One frame. `None` once the run is over.
    pub(super) fn step(&mut self) -> Option<Vec<LogEntry>> {
        let (mut client, now) = (self.client.lock(), clock::now());
        self.walker.advance(now, &mut client);
        self.retry.handle_timeout(now, &mut client);
        if self.pulse_choice == PulseChoice::AwaitingRealm && has_realms_server(&client) {
            self.pulse_choice = PulseChoice::Realm;
            client.switch(now, Switch::Pulse(true));
        }
        let mut entries = Vec::new();
        while let Some(event) = client.poll_event() {
            if !self.retry.handle_event(now, &event) {
                entries.extend(self.reporter.event(now, event, &client));
            }
        }
        self.reporter.forget_departed(&client);
        entries.extend(self.reporter.pulse_state(now, &client));
        // An island that opens later would miss a line sent through the scene room alone.
        if client.rooms().is_connected(RoomKind::Realm) {
            self.voice_jobs.enter_room();
            for text in self.unsent_chat.drain(..) {
                entries.push(self.reporter.own_chat(now, &text, client.send_chat(now, &text)));
            }
        }
        entries.extend(self.voice_jobs.events().map(|event| self.reporter.voice(now, event)));
        entries.extend(self.company.hint(now, &client).map(|hint| LogEntry::hint(&hint)));
        self.has_connected |= is_connected(&client);
        let stays = self.outlives_session && client.session_end().is_some();
        let is_over = stop::requested()
            || self.voice_jobs.has_failed()
            || self.ends.is_some_and(|end| end <= now)
            || self.has_given_up(&client) && entries.is_empty() && !stays;
        (!is_over).then_some(entries)
    }

    fn has_given_up(&self, client: &Client) -> bool {
        let pulse = client.session().connection().state();
        let rooms_are_over = !self.has_rooms || client.rooms().status().comms_on_hold;
        let pulse_is_over = matches!(pulse, PulseState::Dead | PulseState::DisabledForSession)
            || pulse == PulseState::Off && self.has_rooms;
        rooms_are_over && pulse_is_over
            || client.session_end().is_some()
            || self.has_nothing_on(client)
    }

    /// Whether the realm has answered, and left nothing that the settings let us connect to.
    fn has_nothing_on(&self, client: &Client) -> bool {
        let Some(realm) = client.rooms().realm().filter(|_| !self.has_connected) else {
            return false;
        };
        let (settings, rooms) = (client.settings(), client.rooms().status());
        // A ws-room realm needs no LiveKit, and one that failed is tried again.
        let has_no_room = rooms.connection_state == ConnectionState::None
            && rooms.last_room_error.is_empty()
            && (!settings.livekit_enabled() || realm.is_offline());
        has_no_room && !settings.pulse_enabled()
    }

    pub(super) fn verdict(&self, snapshot: &Snapshot) -> Outcome {
        let client = self.client.lock();
        if let Some(end) = client.session_end() {
            return Err(Failure::job(format!("disconnected: {end}")));
        }
        if self.has_nothing_on(&client) {
            return Err(Failure::job(if snapshot.rooms.livekit_enabled {
                "nothing is switched on: Pulse is off, and the realm has no rooms"
            } else {
                "nothing is switched on: Pulse is off, and so are this realm's rooms; leave out \
                 --no-livekit or --no-pulse, or name a server with --pulse-server HOST:PORT"
            }));
        }
        let has_failed = self.has_given_up(&client) || !self.has_connected && !stop::requested();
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

impl Company {
    /// Once, when we have been alone for a while: players in two realms never meet.
    fn hint(&mut self, now: Instant, client: &Client) -> Option<String> {
        let is_on_pulse = client.session().connection().state() == PulseState::Established;
        match *self {
            _ if client.peers().len() > 0 => *self = Self::Settled,
            Self::NotOnPulse if is_on_pulse => *self = Self::AloneSince(now),
            Self::AloneSince(since) if is_on_pulse && since + ALONE_LIMIT <= now => {
                *self = Self::Settled;
                let realm = client.session().outbound().realm()?.as_str();
                let elsewhere = match realm {
                    "main" => "those who join by a realm's URL are in that realm",
                    _ => "the bots of a `pulse swarm` without --realm are in realm \"main\"",
                };
                return Some(format!("nobody else is near in realm \"{realm}\"; {elsewhere}"));
            }
            _ => {}
        }
        None
    }
}

/// Whether the Pulse server in the settings is the one that the realm names.
pub(super) fn has_realms_server(client: &Client) -> bool {
    client.settings().source(Setting::PulseEndpoint) == SettingSource::Realm
}

fn is_connected(client: &Client) -> bool {
    client.session().connection().state() == PulseState::Established
        || RoomKind::ALL.iter().any(|&room| client.rooms().is_connected(room))
}
