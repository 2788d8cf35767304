//! What both kinds of swarm report, for people and for programs.

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};

/// The fields mean what those of [`pulse_server::swarm::Report`] do.
#[derive(Debug)]
pub(super) struct Report {
    pub(super) bots: usize,
    pub(super) established: usize,
    pub(super) disconnected: u64,
    pub(super) failed_attempts: u64,
    pub(super) last_error: Option<String>,
    pub(super) elapsed: Duration,
    pub(super) deltas_per_second: f64,
    pub(super) resyncs: u64,
    pub(super) latency_p50: Option<Duration>,
    pub(super) latency_p99: Option<Duration>,
    pub(super) lag_p99: Option<Duration>,
}

impl From<pulse_server::swarm::Report> for Report {
    fn from(report: pulse_server::swarm::Report) -> Self {
        Self {
            bots: report.bots,
            established: report.established,
            disconnected: report.disconnected,
            failed_attempts: report.failed_attempts,
            last_error: report.last_error,
            elapsed: report.elapsed,
            deltas_per_second: report.deltas_per_second,
            resyncs: report.resyncs,
            latency_p50: report.latency_p50,
            latency_p99: report.latency_p99,
            lag_p99: report.lag_p99,
        }
    }
}

impl Report {
    pub(super) fn to_json(&self) -> Value {
        json!({
            "bots": self.bots,
            "established": self.established,
            "disconnected": self.disconnected,
            "failed_attempts": self.failed_attempts,
            "last_error": self.last_error,
            "seconds": self.elapsed.as_millis() as f64 / 1000.0,
            "deltas_per_s": self.deltas_per_second.round() as u64,
            "resyncs": self.resyncs,
            "latency_p50_ms": millis(self.latency_p50),
            "latency_p99_ms": millis(self.latency_p99),
            "lag_p99_ms": millis(self.lag_p99),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bots, established, disconnected, deltas_per_second, resyncs, .. } = self;
        let [p50, p99, lag] = [self.latency_p50, self.latency_p99, self.lag_p99]
            .map(|span| millis(span).map_or_else(|| "-".to_owned(), |ms| format!("{ms:.1} ms")));
        write!(
            f,
            "{established}/{bots} bots, {disconnected} disconnected, {deltas_per_second:.0} deltas/s, \
             {resyncs} resyncs, latency p50 {p50}, p99 {p99}, own lag p99 {lag}"
        )
    }
}

fn millis(span: Option<Duration>) -> Option<f64> {
    span.map(|span| span.as_micros() as f64 / 1000.0)
}
