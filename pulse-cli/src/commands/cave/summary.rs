//! The leader's report, for people and as JSON.

use std::time::Duration;

use lockstep::{NodeReport, Percentiles, Report};
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::output::Output;

pub(super) fn hex(hash: u64) -> String {
    format!("{hash:016x}")
}

/// `avatars` is how many the last bundle carried, if the leader was in a world.
pub(super) fn print(report: &Report, avatars: Option<usize>, output: Output) -> Outcome {
    let diverged: Vec<Value> = (report.desyncs.iter())
        .flat_map(|it| it.nodes.iter().map(|(name, _)| json!({ "name": name, "frame": it.frame })))
        .collect();
    let (frames, followers, desyncs) = (report.frames, report.nodes.len() - 1, diverged.len());

    let mut text = format!(
        "{:<14} {:<16} {:>20} {:>20} {:>20} {:>5}\n",
        "node", "state hash", "wait p50/p99/max ms", "work", "round trip", "last"
    );
    text.extend(report.nodes.iter().map(row));
    text += &format!("{frames} frames, {followers} followers, {desyncs} desyncs");
    let mut summary = json!({
        "frames": frames, "followers": followers, "desyncs": desyncs, "diverged": diverged,
        "nodes": report.nodes.iter().map(node_json).collect::<Vec<_>>(),
    });
    if let Some(avatars) = avatars {
        text += &format!(", {avatars} avatars from Pulse");
        summary["avatars"] = avatars.into();
    }
    output.emit(&summary, text)
}

/// A run with a desync has failed, even if it reached its end.
pub(super) fn verdict(report: &Report) -> Outcome {
    report.desyncs.first().map_or(Ok(()), |desync| Err(Failure::job(desync)))
}

fn milliseconds(spans: Percentiles) -> [f64; 3] {
    [spans.p50, spans.p99, spans.max].map(|span: Duration| span.as_micros() as f64 / 1e3)
}

fn row(node: &NodeReport) -> String {
    let [wait, work, round_trip] = [node.wait, node.work, node.round_trip].map(|spans| {
        let [p50, p99, max] = milliseconds(spans);
        format!("{p50:.2}/{p99:.2}/{max:.1}")
    });
    let (name, hash, last) = (&node.name, node.state_hash.map_or("-".into(), hex), node.came_last);
    format!("{name:<14} {hash:<16} {wait:>20} {work:>20} {round_trip:>20} {last:>5}\n")
}

fn node_json(node: &NodeReport) -> Value {
    let spans = |spans| {
        let [p50, p99, max] = milliseconds(spans);
        json!({ "p50": p50, "p99": p99, "max": max })
    };
    json!({
        "name": node.name, "state_hash": node.state_hash.map(hex), "frames": node.frames,
        "wait_ms": spans(node.wait), "work_ms": spans(node.work),
        "round_trip_ms": spans(node.round_trip), "came_last": node.came_last,
    })
}
