//! A swarm of whole clients in a realm, and its measurements.

use std::time::Duration;

use pulse_client::{Destination, Endpoint, Instant, Parcel, Scope, Source, clock};
use pulse_server::swarm::{Histogram, Layout};

use super::Load;
use super::latency::LatencyProbe;
use super::report::Report;
use crate::client;
use crate::failure::{Failure, Outcome};
use crate::output::note;
use crate::world::bot::{self, Area, Bot, Incident};
use crate::world::bots::Bots;

/// They share one thread, and each holds three of a realm's connections.
const MAX_BOTS: usize = 500;
/// From the middle of a parcel to 2 m short of its edge.
const REACH: f32 = Parcel::SIZE / 2.0 - 2.0;

pub(super) struct RealmSwarm {
    bots: Bots,
    /// For each bot, the Pulse messages it had sent a frame ago, and its way to the next bot.
    probes: Vec<(u64, LatencyProbe)>,
    /// When measuring began, and the deltas and resyncs until then.
    since: (Instant, [u64; 2]),
    latency: Histogram,
    lag: Histogram,
    disconnected: u64,
    failed_attempts: u64,
    last_error: Option<String>,
    has_told_of_server: bool,
}

impl RealmSwarm {
    pub(super) fn new(
        realm: &Destination,
        pulse_server: Option<&Endpoint>,
        scene: Option<&str>,
        layout: Layout,
        size: usize,
    ) -> Outcome<Self> {
        if !(1..=MAX_BOTS).contains(&size) {
            return Err(Failure::input(format!(
                "a swarm in a realm's rooms has 1 to {MAX_BOTS} bots, not {size}; \
                 for more, load Pulse alone with --pulse-server and a bare name for --realm"
            )));
        }
        let bots = Bots::new(size, |number| {
            let mut client = client::guest(&bot::name(number), realm, pulse_server)?;
            let centre = layout.centre(number, size);
            if let (Some(id), Some(parcel)) = (scene, Parcel::containing(centre[0], centre[1])) {
                client.start_scene(clock::now(), id, Scope::parcels(parcel, [parcel]));
            }
            Ok(Bot::new(number, client, Area { centre, reach: [REACH; 2] }))
        })?;
        Ok(Self {
            bots,
            probes: (0..size).map(|_| Default::default()).collect(),
            since: (clock::now(), [0; 2]),
            latency: Histogram::default(),
            lag: Histogram::default(),
            disconnected: 0,
            failed_attempts: 0,
            last_error: None,
            has_told_of_server: false,
        })
    }

    fn handle_incident(&mut self, incident: Incident) {
        match incident {
            Incident::Lost(cause) => {
                self.disconnected += 1;
                self.last_error = Some(cause);
            }
            Incident::Failed(cause) => {
                self.failed_attempts += 1;
                self.last_error = Some(cause);
            }
            Incident::Unapproved(server) => {
                if !std::mem::replace(&mut self.has_told_of_server, true) {
                    note(format_args!("warning: {}", client::approval_hint(&server)));
                }
            }
        }
    }

    fn measure_latency(&mut self) {
        let (now, bots) = (clock::now(), self.bots.all());
        let observers = bots.iter().cycle().skip(1);
        for ((bot, observer), (packets, probe)) in bots.iter().zip(observers).zip(&mut self.probes)
        {
            let session = bot.client().session();
            let sent = session.traffic().packets_sent;
            let has_sent = std::mem::replace(packets, sent) != sent;
            if let Some(state) = session.outbound().state().filter(|_| has_sent) {
                probe.note_sent(now, state.position);
            }
            let peer = bot.client().address().and_then(|address| observer.client().peer(address));
            let state =
                peer.filter(|peer| peer.source() == Source::Pulse).and_then(|it| it.state());
            if let Some(latency) = probe.note_seen(now, state.map(|state| state.position)) {
                self.latency.add(latency);
            }
        }
    }

    /// The deltas and resyncs of all bots together.
    fn counts(&self) -> [u64; 2] {
        let stats = self.bots.all().iter().map(|bot| bot.client().session().decoder().stats());
        stats.fold([0; 2], |[deltas, resyncs], it| [deltas + it.deltas, resyncs + it.resyncs])
    }
}

impl Load for RealmSwarm {
    fn run_for(&mut self, span: Duration) -> Outcome {
        let end = clock::now() + span;
        while clock::now() < end {
            let mut incidents = Vec::new();
            self.lag.add(self.bots.run_frame(|incident| incidents.push(incident)));
            incidents.into_iter().for_each(|incident| self.handle_incident(incident));
            self.measure_latency();
        }
        Ok(())
    }

    fn is_joining(&self) -> bool {
        !self.bots.all().iter().all(Bot::has_tried)
    }

    fn has_failed(&self) -> bool {
        self.bots.all()[0].has_tried() && !self.bots.all().iter().any(Bot::is_connected)
    }

    fn restart_measuring(&mut self) {
        self.since = (clock::now(), self.counts());
        (self.latency, self.lag) = Default::default();
    }

    fn report(&self) -> Report {
        let (bots, (began, before)) = (self.bots.all(), self.since);
        let (elapsed, [deltas, resyncs]) = (clock::now() - began, self.counts());
        let is_stuck = bots.iter().any(|bot| bot.has_tried() && !bot.is_connected());
        let silence = is_stuck.then(|| "no room or Pulse server took them in time".to_owned());
        Report {
            bots: bots.len(),
            established: bots.iter().filter(|bot| bot.is_connected()).count(),
            disconnected: self.disconnected,
            failed_attempts: self.failed_attempts,
            last_error: self.last_error.clone().or(silence),
            elapsed,
            deltas_per_second: (deltas - before[0]) as f64 / elapsed.as_secs_f64().max(1e-9),
            resyncs: resyncs - before[1],
            latency_p50: self.latency.percentile(50),
            latency_p99: self.latency.percentile(99),
            lag_p99: self.lag.percentile(99),
        }
    }
}
