use lockstep::layout::{Eye, Layout};

const SAMPLE: &str = include_str!("../samples/layout-v1.toml");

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
        ("version = 1", "version = 2\nwarp = 1", "line 5: version: this release reads only"),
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
        ("\"front-right\"", "\"front-left\"", "line 42: name: two nodes"),
    ] {
        let error = SAMPLE.replacen(from, to, 1).parse::<Layout>().unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(format!("head = {}", "[".repeat(100_000)).parse::<Layout>().is_err());
}
