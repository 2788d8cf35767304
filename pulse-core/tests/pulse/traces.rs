use std::path::Path;

use pulse_core::decoder::{Decoder, TraceEntry, TraceReader};
use pulse_core::{Emote, Instant, ParcelGrid};
use serde_json::{Value, json};

fn vector(name: &str) -> String {
    std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors/pulse").join(name),
    )
    .expect("a vector")
}

fn read(text: &str) -> Result<Vec<TraceEntry>, String> {
    TraceReader::new(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| error.to_string())
}

#[test]
fn recorded_traces_end_in_what_their_subjects_sent() {
    for name in ["walk", "events", "tiers", "lifecycle"] {
        let mut decoder = Decoder::new(ParcelGrid::default());
        for entry in read(&vector(&format!("{name}.trace.jsonl"))).unwrap() {
            decoder
                .handle_message(
                    Instant::from_start(entry.elapsed),
                    entry.delivery,
                    &entry.message.unwrap(),
                )
                .unwrap();
        }
        let expected = vector(&format!("{name}.expect.jsonl"));
        assert_eq!(
            (decoder.subjects().count(), decoder.stats().gaps),
            (expected.lines().count(), 0)
        );

        for line in expected.lines().map(|line| line.parse::<Value>().unwrap()) {
            let subject =
                decoder.subject(line["wallet"].as_str().unwrap().parse().unwrap()).unwrap();
            assert_eq!(
                json!([
                    subject.id(),
                    subject.realm(),
                    subject.sequence(),
                    subject.profile_version(),
                    subject.emote().map(Emote::id)
                ]),
                json!([
                    line["subject_id"],
                    line["realm"],
                    line["seq"],
                    line["profile_version"],
                    line["emote"]
                ]),
            );
            for (field, code) in subject.codes().fields() {
                if !line["withheld"].as_array().unwrap().contains(&field.into()) {
                    assert_eq!(json!(code), line["codes"][field], "{name}: {field}");
                }
            }
            let world = [0, 1, 2].map(|axis| line["world"][axis].as_f64().unwrap() as f32);
            assert_eq!(subject.codes().dequantize(&ParcelGrid::default()).unwrap().position, world);
        }
    }
}

#[test]
fn a_trace_is_written_as_it_is_read() {
    let text = vector("events.trace.jsonl")
        + "{\"ms\":9000,\"channel\":0,\"hex\":\"\",\"link_ended\":true}\n";
    let entries = read(&text).unwrap();
    assert_eq!(entries.iter().map(|entry| format!("{entry}\n")).collect::<String>(), text);
    assert_eq!(entries.last().unwrap().message, None);
}

#[test]
fn a_bom_crlf_blank_lines_and_a_cut_at_any_byte_still_load() {
    let text = vector("events.trace.jsonl");
    let entries = read(&text).unwrap();
    assert_eq!(read(&format!("\u{feff}{}", text.replace('\n', "\r\n \r\n"))).unwrap(), entries);
    for cut in 0..text.len() {
        let whole_lines = text[..cut].matches('}').count();
        assert_eq!(read(&text[..cut]).unwrap(), entries[..whole_lines], "cut at {cut}");
    }
}

#[test]
fn a_bad_line_is_named() {
    let good = r#"{"ms":0,"channel":0,"hex":"0a020801"}"#;
    for (bad, cause) in [
        (r#"{"ms":0,"channel":0,"hex":"0g"}"#, "bad \"hex\""),
        (r#"{"ms":0,"channel":7,"hex":""}"#, "\"channel\" is 7"),
        (r#"{"ms":-1,"channel":0,"hex":""}"#, "\"ms\" is -1"),
        (r#"{"ms":0,"hex":""}"#, "missing field `channel`"),
        (r#"{"ms":0,"chan"#, "EOF"),
        (&"x".repeat(2 << 20), "longer than 1 MiB"),
    ] {
        let error = read(&format!("{good}\n\n{bad}\n{good}\n")).unwrap_err();
        assert!(error.starts_with("line 3: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_trace_in_utf16_loads_and_may_be_cut_within_a_character() {
    let text = vector("events.trace.jsonl");
    let entries = read(&text).unwrap();
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(order).collect();
        assert_eq!(TraceReader::new(&bytes[..]).map(Result::unwrap).collect::<Vec<_>>(), entries);

        let mut cut = TraceReader::new(&bytes[..bytes.len() - 9]);
        assert_eq!(cut.by_ref().map(Result::unwrap).count(), entries.len() - 1);
        assert_eq!(cut.cut_off_line(), Some(entries.len()));
    }
}

#[test]
fn the_lines_before_one_that_is_not_text_are_read() {
    let bytes = b"{\"ms\":0,\"channel\":0,\"hex\":\"\"}\n\n{\"by\":\"Zo\xeb\"}\n";
    let read: Vec<_> = TraceReader::new(&bytes[..]).map(|e| e.map_err(|e| e.to_string())).collect();
    assert!(read.len() == 2 && read[0].is_ok());
    assert_eq!(read[1], Err("line 3: not UTF-8; save the file as UTF-8".into()));
}
