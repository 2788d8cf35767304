//! `pulse replay`.

use serde_json::Value;

use crate::support::finish;

const VECTORS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../pulse-core/tests/vectors/pulse");

#[test]
fn recorded_traces_replay_to_what_their_subjects_sent() {
    for name in ["walk", "events", "tiers", "lifecycle"] {
        let (status, printed, _) =
            finish(&["replay", "--json", &format!("{VECTORS}/{name}.trace.jsonl")]);
        let expected = std::fs::read_to_string(format!("{VECTORS}/{name}.expect.jsonl")).unwrap();
        assert_eq!((status, printed.lines().count()), (Some(0), expected.lines().count()));

        for mut wanted in expected.lines().map(|line| line.parse::<Value>().unwrap()) {
            let line =
                printed.lines().find(|line| line.contains(wanted["wallet"].as_str().unwrap()));
            let got: Value = line.unwrap().parse().unwrap();
            let withheld = wanted.as_object_mut().unwrap().remove("withheld").unwrap();
            for field in withheld.as_array().unwrap().iter().map(|field| field.as_str().unwrap()) {
                wanted["codes"][field] = got["codes"][field].clone();
            }
            assert_eq!(got, wanted);
        }
    }
}

#[test]
fn a_bad_trace_is_status_2_with_its_line_and_a_cut_one_is_a_warning() {
    let trace = std::fs::read_to_string(format!("{VECTORS}/events.trace.jsonl")).unwrap();
    for (text, status, remark) in [
        (trace.replacen("\"hex\":\"22", "\"hex\":\"zz", 1), 2, "line 2: bad \"hex\""),
        (trace[..trace.len() - 9].to_owned(), 0, "line 16 is cut off"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let (code, _, stderr) = finish(&["replay", file.path().to_str().unwrap()]);
        assert!(code == Some(status) && stderr.contains(remark), "{stderr}");
    }
}
