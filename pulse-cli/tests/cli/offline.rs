//! `pulse scene` and `pulse settings`, run as their users run them.

use serde_json::{Value, json};

use crate::support::finish;

const EXAMPLE: &str = include_str!("../../../examples/plaza.scene.jsonl");

fn scene(script: impl AsRef<[u8]>, args: &[&str]) -> (Option<i32>, String, String) {
    let file = tempfile::NamedTempFile::new().expect("a file can be made");
    std::fs::write(&file, script).expect("it can be written");
    finish(&[&["scene", &file.path().to_string_lossy()], args].concat())
}

#[test]
fn scene_says_why_an_avatar_is_unseen() {
    let (status, text, _) = scene(EXAMPLE, &[]);
    assert_eq!(status, Some(0));
    assert!(text.contains("unseen: Painter, because the host is not in the scene"), "{text}");
    let (_, lines, _) = scene(EXAMPLE, &["--json"]);
    let steps: Vec<Value> = lines.lines().flat_map(serde_json::from_str).collect();
    assert_eq!(steps.len(), EXAMPLE.lines().count());
    let guest = "0x00000000000000000000000000000000000a0002";
    let leave = json!([{"type": "leave", "address": guest, "name": "Guest"}]);
    assert_eq!(
        (&steps[7]["current"], &steps[7]["scenes"][0]["events"]),
        (&json!("gallery"), &leave)
    );
}

#[test]
fn scene_gives_a_line_of_hex_for_each_step_however_the_script_was_saved() {
    let (_, clean, _) = scene(EXAMPLE, &["--hex", "plaza"]);
    let busy: Vec<_> =
        (1..).zip(clean.lines()).filter(|(_, hex)| !hex.is_empty()).map(|l| l.0).collect();
    assert_eq!((clean.lines().count(), busy), (12, vec![2, 4, 5, 8]));
    let saved =
        format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n \r\n").replacen("0a0002", "0A0002", 1));
    assert_eq!(scene(&saved, &["--hex", "plaza"]).1, clean);
    let remarked = format!("# The plaza\n{}", EXAMPLE.replace('\n', "\n  // and then\n"));
    assert_eq!(scene(&remarked, &["--hex", "plaza"]).1, clean);
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(scene(utf16, &["--hex", "plaza"]).1, clean);

    let (status, _, stderr) = scene([EXAMPLE.as_bytes(), b"{\"stop\": \"caf\xe9\"}"].concat(), &[]);
    assert!(status == Some(2) && stderr.contains("line 13: not UTF-8; save"), "{stderr}");
}

#[test]
fn scene_reports_a_bad_line_by_its_number_and_prints_nothing_else() {
    for (line, cause) in [
        ("{\"stop\": ", "column"),
        (r#"{"stop": "plazza"}"#, "no scene \"plazza\" is running"),
        (r#"{"gone": "0x12"}"#, "not a wallet address"),
        (r#"{"start": "a", "base": [0.5, 0]}"#, "not a parcel"),
        (r#"{"start": "a", "base": [0, 0], "parcel": []}"#, "unknown key \"parcel\""),
        (r#"{"name": "Nobody"}"#, "exactly one of"),
    ] {
        let (status, stdout, stderr) = scene(format!("{EXAMPLE}\n{line}"), &[]);
        assert_eq!((status, stdout.as_str()), (Some(2), ""));
        assert!(stderr.contains("line 14: ") && stderr.contains(cause), "{stderr}");
    }
    assert_eq!(scene(EXAMPLE, &["--hex", "plazza"]).0, Some(2));
}

#[test]
fn settings_resolves_a_link_over_flags() {
    let link = "decentraland://open?pulse-server=127.0.0.1:9&livekit=maybe&dclenv=zone";
    let (_, stdout, _) =
        finish(&["settings", link, "--no-pulse", "--no-livekit-movement", "--json"]);
    let summary: Value = serde_json::from_str(&stdout).unwrap();
    let expected = json!({
        "pulse_enabled": true, "pulse_endpoint": "127.0.0.1:9", "dual_channel": false,
        "livekit_enabled": true, "multiplayer_debug": false, "dclenv": "zone",
        "warnings": ["ignored livekit=maybe: expected true or false"],
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&summary[key], value, "{key}");
    }
    assert_eq!(summary["sources"]["dual_channel"], "flag");

    let (status, _, stderr) = finish(&["settings", "decentraland://open?pulse-server=host:0"]);
    assert!(status == Some(2) && stderr.contains("bad port \"0\""), "{stderr}");
}

#[test]
fn scene_keeps_count_of_a_crowd_that_waits_enters_and_leaves() {
    let wallet = |number: usize| format!("0x{:040x}", 0x1000 + number);
    let arrival =
        |number| json!({"player": wallet(number), "name": format!("P{number}"), "at": [8, 0, 8]});
    let opening: String = EXAMPLE.split_inclusive('\n').take(2).collect();
    let crowd: String = (0..16_000).map(|number| format!("{}\n", arrival(number))).collect();
    let (status, text, _) = scene(format!("{opening}{crowd}{}", json!({"gone": wallet(0)})), &[]);
    let last_step = text.rsplit_once("line 16003: P0 disconnects").expect("the last step").1;
    assert_eq!(status, Some(0));
    for remark in ["and 217 more", "enter: P224", "unseen: P225, because", "and 15767 more"] {
        assert!(last_step.contains(remark), "{remark}: {last_step}");
    }
}

#[test]
fn a_file_given_to_the_wrong_command_is_sent_to_the_right_one() {
    let readers: [(&[&str], &str); 4] = [
        (&["replay"], "pulse-core/tests/vectors/pulse/walk.trace.jsonl"),
        (&["scene"], "examples/plaza.scene.jsonl"),
        (&["cave", "check"], "lockstep/tests/samples/layout-v1.toml"),
        (&["cave", "replay"], "lockstep/tests/samples/recording-v1.rec"),
    ];
    for (right, file) in readers {
        let path = format!("{}/../{file}", env!("CARGO_MANIFEST_DIR"));
        for (wrong, _) in readers.iter().filter(|(command, _)| *command != right) {
            let (status, _, stderr) = finish(&[wrong, &[path.as_str()][..]].concat());
            let hint = format!("`pulse {}` reads it", right.join(" "));
            assert!(status == Some(2) && stderr.contains(&hint), "{wrong:?} {file}: {stderr}");
        }
    }
}
