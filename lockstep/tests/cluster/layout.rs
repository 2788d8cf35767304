use lockstep::bundle::Pose;
use lockstep::layout::{Eye, Layout};

const SAMPLE: &str = include_str!("../samples/layout-v1.toml");
const SAMPLE_2: &str = include_str!("../samples/layout-v2.toml");

fn hash(text: &str) -> u64 {
    text.parse::<Layout>().unwrap().hash()
}

#[test]
fn version_1_opens() {
    let layout: Layout = SAMPLE.parse().unwrap();
    let node = layout.node("front-right").unwrap();
    assert_eq!(
        (node.eye(), node.is_essential(), node.wall().size()),
        (Eye::Right, true, [3.0, 2.5])
    );
    assert_eq!((layout.nodes().len(), layout.head()), (8, [0.0, 1.7, 0.5]));
    assert!(
        layout.node("roof").unwrap_err().to_string().contains("it has front-left, front-right")
    );
}

#[test]
fn the_hash_follows_meaning_and_not_spelling() {
    let respelled = SAMPLE.replace(", 0,", ", -0.0,").replace('\n', " # note\r\n");
    assert_eq!(hash(&format!("\u{feff}{respelled}")), hash(SAMPLE));
    for (from, to) in [("0.064", "0.065"), ("2.5", "2.6"), ("true", "false"), ("1.7", "1.6")] {
        assert_ne!(hash(&SAMPLE.replace(from, to)), hash(SAMPLE), "{from}");
    }
}

#[test]
fn an_error_names_the_line_and_the_key() {
    for (from, to, expected) in [
        ("version = 1", "version = 3\nwarp = 1", "line 5: version: this release reads only"),
        ("version = 1", "", "line 1: version: missing"),
        ("eye_distance", "eye_distanse", "line 7: eye_distanse: unknown key"),
        ("0.064", "64", "line 7: eye_distance: must be between"),
        ("0.064", "0,064", "line 7: eye_distance: "),
        ("1.7", "nan", "line 8: head: must be three finite"),
        ("name = \"left\"", "name = \"front\"", "line 17: name: two walls"),
        ("[1.5, 0, -1.5]", "[-1.5, 0, -1.5]", "line 10: wall: \"front\" is no rectangle"),
        (
            "[-1.5, 2.5, -1.5]",
            "[-1, 2.5, -1.5]",
            "line 10: wall: \"front\" is no rectangle: its edges",
        ),
        ("lower_left = [-1.5, 0, -1.5]", "", "line 10: lower_left: missing"),
        ("0.5]", "-2]", "line 37: wall: \"front\", with the head at"),
        ("wall = \"front\"", "wall = \"roof\"", "line 37: wall: no wall is named \"roof\""),
        ("eye = \"left\"", "eye = \"third\"", "line 38: eye: must be"),
        ("eye = \"left\"", "eye = \"both\"", "line 38: eye: \"both\" needs `version = 2`"),
        ("eye = \"left\"", "host = \"pc1\"", "line 38: host: this key needs `version = 2`"),
        ("eye = \"left\"", "eye = “left”", "line 38: eye: this line has curly quotes"),
        ("version = 1", "version =\u{a0}1", "line 5: version: this line has a no-break space"),
        ("# A CAVE", "{\"version\": 1}", "line 1: this is JSON, not a layout; `pulse cave import`"),
        ("\"front-right\"", "\"front-left\"", "line 42: name: two nodes"),
    ] {
        let error = SAMPLE.replacen(from, to, 1).parse::<Layout>().unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(format!("head = {}", "[".repeat(100_000)).parse::<Layout>().is_err());
}

#[test]
fn stored_layouts_keep_their_hashes() {
    assert_eq!(format!("{:016x}", hash(SAMPLE)), "f74b6856d9fc5b2d");
    assert_eq!(format!("{:016x}", hash(SAMPLE_2)), "0c846fda482a0843");
    let upgraded = SAMPLE
        .replace("version = 1", "version = 2")
        .replace("eye = \"left\"", "eye = \"Left\"\nhost = \"pc1\"");
    assert_eq!(hash(&upgraded), hash(SAMPLE));
}

#[test]
fn version_2_opens() {
    let layout: Layout = SAMPLE_2.parse().unwrap();
    assert_eq!((layout.leader_host(), layout.leader_port()), (Some("cave-desk"), 7400));
    assert_eq!(
        (layout.standby(), layout.leader_windows()[0].size()),
        (Some("front"), Some([1280, 960]))
    );
    let pictures = |name| {
        let windows = layout.node(name).unwrap().windows().iter();
        let viewports = windows.flat_map(|window| window.viewports());
        viewports.map(|it| (it.wall_name(), it.eye(), it.area())).collect::<Vec<_>>()
    };
    let whole = [0.0, 0.0, 1.0, 1.0];
    assert_eq!(pictures("front"), [("front", Eye::Left, whole), ("front", Eye::Right, whole)]);
    assert_eq!(pictures("side")[1], ("left", Eye::Right, [0.5, 0.0, 0.5, 1.0]));
    let side = layout.node("side").unwrap();
    assert_eq!((side.host(), side.wall_name(), side.eye()), (Some("cave-pc2"), "left", Eye::Left));
    assert_eq!((side.windows()[1].monitor(), side.windows()[1].is_fullscreen()), (Some(1), true));
}

#[test]
fn the_hash_covers_what_version_2_draws() {
    for (from, to) in [
        ("\"both\"", "\"left\""),
        ("[1280, 960]", "[1280, 961]"),
        ("[0.5, 0, 0.5, 1]", "[0.5, 0, 0.4, 1]"),
        ("monitor = 1", "monitor = 2"),
        ("standby = \"front\"", ""),
        ("up = \"z\"", "up = \"y\""),
    ] {
        assert_ne!(hash(&SAMPLE_2.replacen(from, to, 1)), hash(SAMPLE_2), "{from}");
    }
}

#[test]
fn a_mistake_in_version_2_is_named() {
    for (from, to, expected) in [
        ("\"cave-pc2\"", "\"-oProxyCommand=x\"", "host: must be a host name"),
        ("\"cave-pc2\"", "\"pc; true\"", "host: must be a host name"),
        ("port = 7400", "port = 0", "port: must be a port"),
        ("standby = \"front\"", "standby = \"roof\"", "standby: the layout has no node \"roof\""),
        ("[0.5, 0, 0.5, 1]", "[960, 0, 960, 1080]", "area: must be left, top, width and height"),
        ("[1280, 960]", "[1280, -1]", "size: must be two whole numbers"),
        ("host = \"cave-pc2\"", "wall = \"left\"", "wall: with windows, put this in"),
        ("up = \"z\"", "up = \"x\"", "up: must be one of \"y\", \"z\""),
    ] {
        let error = SAMPLE_2.replacen(from, to, 1).parse::<Layout>().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_tracked_pose_is_placed_in_the_room() {
    let layout: Layout = SAMPLE_2.replace("yaw = 0", "yaw = 90").parse().unwrap();
    // One metre along the tracker's Y and two up, turned a quarter to the left about its Z.
    let half = std::f32::consts::FRAC_1_SQRT_2;
    let tracked = Pose { rotation: [0.0, 0.0, half, half], ..Pose::at([0.0, 1.0, 2.0]) };
    let rounded = |pose: Pose| {
        (pose.position.map(|c| (c * 1e3).round()), pose.rotation.map(|c| (c * 1e3).round()))
    };
    let ahead = [0.0, 0.0, 0.0, 1000.0];
    assert_eq!(rounded(layout.tracker().to_room(&tracked)), ([1000.0, 2000.0, -1500.0], ahead));
    assert_eq!(
        rounded(layout.tracker().head_in_room(&tracked)),
        ([1000.0, 1970.0, -1480.0], ahead)
    );
}

#[test]
fn a_file_opens_as_windows_saves_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let load = |bytes: Vec<u8>| {
        std::fs::write(&file, bytes).unwrap();
        Layout::load(&file).map(|layout| layout.hash()).map_err(|error| error.to_string())
    };
    let marked = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(load(marked.encode_utf16().flat_map(order).collect()), Ok(hash(SAMPLE)));
    }
    let error = load([b"#\n# H\xf6hle\n", SAMPLE.as_bytes()].concat()).unwrap_err();
    assert_eq!(error, "line 2: this is not UTF-8; save the file as UTF-8");
}
