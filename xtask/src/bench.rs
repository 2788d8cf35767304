//! `cargo xtask bench`: the headline figures, each beside its target.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::shell::{capture, command};

/// A benchmark whose last line of stdout is a JSON object.
struct Benchmark {
    package: &'static str,
    name: &'static str,
    /// Keys of that object, each with the most that its figure should be.
    targets: &'static [(&'static str, f64)],
}

const BENCHMARKS: [Benchmark; 4] = [
    Benchmark {
        package: "pulse-core",
        name: "inbound",
        targets: &[
            ("inbound_vs_prost", 0.5),
            ("inbound_allocations", 0.0),
            ("client_vs_prost", 1.5),
            ("frame_vs_prost", 5.0),
        ],
    },
    Benchmark {
        package: "pulse-server",
        name: "relay_cpu",
        targets: &[("relay_us_per_delta", 1.0)],
    },
    Benchmark {
        package: "lockstep",
        name: "versus_bare",
        targets: &[("lockstep_vs_bare", 1.25), ("failover_vs_bare", 1.25)],
    },
    Benchmark {
        package: "pulse-server",
        name: "relay_tick",
        targets: &[("dense_3000_2_vs_1", 1.0 / 1.8), ("spread_20000_2_vs_1", 1.0 / 1.8)],
    },
];

pub(crate) enum Format {
    Table,
    TableThenJson,
}

/// A missed target is reported but is no failure, since the figures depend on the machine.
pub(crate) fn run(format: Format) -> Result<()> {
    let mut figures = Vec::new();
    for benchmark in BENCHMARKS {
        let Benchmark { package, name, .. } = benchmark;
        let output = capture(&mut command(&format!("cargo bench -p {package} --bench {name}")))?;
        eprint!("{output}");
        figures.extend(benchmark.read(&output).with_context(|| format!("benchmark {name}"))?);
    }
    println!("{:<22}{:>9}{:>9}", "", "measured", "at most");
    for figure in &figures {
        println!("{}", figure.row());
    }
    if let Format::TableThenJson = format {
        let object = figures.iter().map(|figure| (figure.key.to_owned(), figure.measured.into()));
        println!("{}", Value::Object(object.collect()));
    }
    Ok(())
}

impl Benchmark {
    fn read(&self, output: &str) -> Result<Vec<Figure>> {
        let last = output.trim_end().lines().last().unwrap_or_default();
        let object: Map<_, _> = serde_json::from_str(last).context("its last line is not JSON")?;
        let figure = |&(key, target): &(&'static str, f64)| {
            let measured = object.get(key).and_then(Value::as_f64);
            Ok(Figure { key, target, measured: measured.with_context(|| format!("no {key}"))? })
        };
        self.targets.iter().map(figure).collect()
    }
}

struct Figure {
    key: &'static str,
    measured: f64,
    target: f64,
}

impl Figure {
    fn row(&self) -> String {
        let Self { key, measured, target } = self;
        let verdict = if measured <= target { "met" } else { "MISSED" };
        format!("{key:<22}{measured:>9.3}{target:>9.3}  {verdict}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_line_is_held_against_the_targets() {
        let figures = r#""inbound_vs_prost":0.61,"inbound_allocations":0,"client_vs_prost":1"#;
        let output = &format!("warming up\n{{{figures},\"frame_vs_prost\":4,\"ns\":9}}\n");
        let rows: Vec<_> = BENCHMARKS[0].read(output).unwrap().iter().map(Figure::row).collect();
        assert_eq!(rows[0], "inbound_vs_prost          0.610    0.500  MISSED");
        assert_eq!(rows[1], "inbound_allocations       0.000    0.000  met");
    }

    #[test]
    fn a_missing_figure_is_an_error() {
        for output in ["", "done", "{}", r#"{"lockstep_vs_bare":null}"#] {
            assert!(BENCHMARKS[2].read(output).is_err(), "{output}");
        }
    }
}
