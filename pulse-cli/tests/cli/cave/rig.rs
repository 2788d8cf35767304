//! From another system's file to a tracked rig.

use std::io::{BufRead, BufReader};
use std::net::UdpSocket;

use serde_json::json;

use super::{cave, lead, wait_until, write_layout};

const SGCT: &str = r#"{"version": 1, "masteraddress": "localhost", "users": [{}], "nodes": [
    {"address": "localhost", "windows": [{"stereo": "active", "viewports": [
        {"projection": {"type": "PlanarProjection", "fov": {"hfov": 90, "vfov": 90}, "distance": 1}}
    ]}]}
]}"#;

fn red_pixels(png: &std::path::Path) -> usize {
    let file = BufReader::new(std::fs::File::open(png).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    pixels.chunks(3).filter(|pixel| pixel[0] > 200 && pixel[1] < 50).count()
}

#[test]
fn a_file_from_windows_is_imported_checked_and_run() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, text) = (folder.path(), format!("\u{feff}{SGCT}"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(folder.join("cave.json"), utf16).unwrap();
    let refused = cave(folder, "check cave.json").end();
    assert!(refused.status == Some(2) && refused.stderr.contains("pulse cave import"));

    let imported = cave(folder, "import cave.json").end();
    assert!(imported.stderr.starts_with("warning: stereo \"active\""), "{}", imported.stderr);
    std::fs::write(folder.join("rig.toml"), imported.summary(0)["layout"].as_str().unwrap())
        .unwrap();
    assert_eq!(
        cave(folder, "check rig.toml").end().summary(0)["leader"]["viewports"][1]["eye"],
        "right"
    );
    let (leader, _) = lead(folder, "--layout rig.toml --frames 3 --png eyes.png");
    assert_eq!(leader.end().summary(0)["frames"], 3);
    assert!(folder.join("eyes.png").exists());
    assert_eq!(cave(folder, "import rig.toml").end().status, Some(2));
}

#[test]
fn only_a_wrong_corner_is_drawn_in_red() {
    let folder = tempfile::tempdir().unwrap();
    for (corner, status, said) in
        [("2.5", 0, ""), ("2.47", 0, "miss each other by 30 mm"), ("-2.5", 2, "not in front")]
    {
        let text = lockstep::layout::Layout::EXAMPLE.replacen(
            "2.5, -1.5]",
            &format!("{corner}, -1.5]"),
            1,
        );
        std::fs::write(folder.path().join("rig.toml"), text).unwrap();
        let ending = cave(folder.path(), &format!("check rig.toml --png={corner}")).end();
        assert!(ending.status == Some(status) && ending.stderr.contains(said), "{}", ending.stderr);
        assert_eq!(red_pixels(&folder.path().join(corner)) > 0, !said.is_empty());
    }
}

#[test]
fn a_tracked_head_reaches_a_follower_even_behind_its_wall() {
    let folder = tempfile::tempdir().unwrap();
    let tracker = "[tracker]\nurl = \"dtrack://127.0.0.1:0\"\nup = \"z\"\nposition = [1, 0, 0]\n";
    write_layout(folder.path(), &format!("{tracker}[[node]]\nname = \"a\"\nwall = \"front\"\n"));
    let (mut leader, follow) = lead(folder.path(), "--layout rig.toml --frames 60");
    let mut line = String::new();
    BufReader::new(leader.0.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    let address = line.trim().strip_prefix("waiting for DTrack on ").unwrap();

    let mut follower = cave(folder.path(), &format!("{follow} --node a"));
    let (controller, level) = (UdpSocket::bind("127.0.0.1:0").unwrap(), "[1 0 0 0 1 0 0 0 1]");
    let datagram = format!(
        "fr 1\n6d 1 [0 1][250 2000 1500]{level}\n6df2 1 1 [0 1 2 1][0 0 0]{level}[2 0.5]\n"
    );
    wait_until(|| {
        controller.send_to(datagram.as_bytes(), address).unwrap();
        follower.0.try_wait().unwrap().is_some()
    });
    let summary = follower.end().summary(0);
    assert_eq!(summary["inputs"]["head"]["position"], json!([1.25, 1.5, -2.0]));
    assert_eq!((&summary["inputs"]["held"], &summary["in_view"]), (&json!([1]), &json!(0)));
    assert!(leader.end().stderr.contains("tracking the head"));
}
