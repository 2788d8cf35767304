use lockstep::bundle::Pose;
use lockstep::import::{Imported, from_json};
use lockstep::layout::{Eye, Window};

const SGCT: &str = include_str!("../samples/sgct.json");
const NDISPLAY: &str = include_str!("../samples/corner.ndisplay");

fn edited(sample: &str, from: &str, to: &str) -> Result<Imported, String> {
    assert!(sample.contains(from), "{from}");
    from_json(&sample.replacen(from, to, 1)).map_err(|error| error.to_string())
}

fn corners(imported: &Imported, wall: &str) -> [[f32; 3]; 3] {
    imported.layout().wall(wall).unwrap().corners()
}

fn pictures(window: &Window) -> Vec<(&str, Eye, [f32; 4])> {
    window.viewports().iter().map(|it| (it.wall_name(), it.eye(), it.area())).collect()
}

#[track_caller]
fn assert_warns(imported: &Imported, expected: &[&str]) {
    for text in expected {
        let warnings = imported.warnings();
        assert!(warnings.iter().any(|it| it.contains(text)), "{text} is not in {warnings:#?}");
        assert!(imported.layout().to_string().contains(text));
    }
}

#[test]
fn an_sgct_file_converts() {
    let imported = from_json(SGCT).unwrap();
    let layout = imported.layout();
    assert_eq!(corners(&imported, "floor"), [[-2., 0., 2.], [2., 0., 2.], [-2., 0., -2.]]);
    assert_eq!(corners(&imported, "right"), [[2.5, 0., -2.], [2.5, 0., 2.], [2.5, 2., -2.]]);
    assert_eq!((layout.head(), layout.leader_host()), ([0.0, 1.6, 0.5], Some("192.0.2.10")));
    let (leader, node) = (&layout.leader_windows()[0], layout.node("node-0").unwrap());
    assert_eq!(pictures(leader), [("right", Eye::Left, [0., 0., 1., 1.])]);
    assert_eq!((leader.position(), node.host()), (Some([-1280, 0]), Some("192.0.2.11")));
    let top = [0.0, 0.0, 1.0, 0.25];
    assert_eq!(
        pictures(&node.windows()[0]),
        [("floor", Eye::Left, top), ("floor", Eye::Right, top)]
    );
    assert_eq!(node.eye_position(&Pose::default()), [-0.0325, 0.0, 0.0]);

    let url = "vrpn://tracking.example?head=Bodies:2&wand=Bodies:0&buttons=Pad&axes=none";
    assert_eq!(layout.tracker().url(), Some(url));
    let head = layout.tracker().head_in_room(&Pose::at([0.0, 1.0, -1.0]));
    assert_eq!(head.position.map(|c| (c * 1e3).round()), [1000.0, 970.0, 0.0]);
    assert_warns(
        &imported,
        &[
            "stereo \"active\"",
            "viewports[0].mesh is left out",
            "FisheyeProjection is no flat wall",
            "these keys: port",
        ],
    );
    assert_eq!(imported.warnings().len(), 4);
}

#[test]
fn an_ndisplay_file_converts() {
    let imported = from_json(NDISPLAY).unwrap();
    let layout = imported.layout();
    assert_eq!(corners(&imported, "front"), [[-1.5, 0., -1.5], [1.5, 0., -1.5], [-1.5, 2., -1.5]]);
    assert_eq!(corners(&imported, "right"), [[1.5, 0., -1.5], [1.5, 0., 1.5], [1.5, 2., -1.5]]);
    assert_eq!(corners(&imported, "floor"), [[-1.5, 0., 1.5], [1.5, 0., 1.5], [-1.5, 0., -1.5]]);
    assert_eq!((layout.head(), layout.leader_host()), ([0.0, 1.7, 0.5], Some("192.0.2.10")));
    let walls = layout.node("walls").unwrap();
    assert_eq!(
        pictures(&walls.windows()[0]),
        [("right", Eye::Left, [0., 0., 0.5, 0.5]), ("floor", Eye::Right, [0.5; 4])]
    );
    assert_eq!(walls.eye_position(&Pose::default()), [-0.031, 0.0, 0.0]);
    assert_warns(
        &imported,
        &["its policy is \"mpcdi\"", "screens.spare is left out", "these keys: description"],
    );
    assert_eq!(imported.warnings().len(), 3);
}

/// The expected corner is worked out with Unreal's own matrix, in its own axes.
#[test]
fn all_three_angles_turn_a_screen_as_unreal_does() {
    let turned = r#""rotation": { "pitch": -45, "yaw": 30, "roll": 60 }, "location": { "x": 300, "y": 200, "z": -100 }"#;
    let imported =
        edited(NDISPLAY, r#""rotation": { "pitch": -90, "yaw": 0, "roll": 0 }"#, turned).unwrap();
    let [(sp, cp), (sy, cy), (sr, cr)] = [-45f32, 30.0, 60.0].map(|it| it.to_radians().sin_cos());
    let right = [sr * sp * cy - cr * sy, sr * sp * sy + cr * cy, -sr * cp];
    let up = [-(cr * sp * cy + sr * sy), cy * sr - cr * sp * sy, cr * cp];
    let [x, y, z] = std::array::from_fn(|i| [3.0, 2.0, -1.0][i] + 1.5 * (right[i] - up[i]));
    let lower_right = corners(&imported, "floor")[1];
    assert!((0..3).all(|i| (lower_right[i] - [y, z, -x][i]).abs() < 1e-5), "{lower_right:?}");
}

#[test]
fn letter_case_a_mark_and_the_older_version_change_nothing() {
    let older = NDISPLAY.replace("5.00", "4.27").replace("primaryNode", "masterNode");
    let shouted = NDISPLAY.replace("parentId", "ParentID").replace("\"simple\"", "\"Simple\"");
    for text in [older, shouted, format!("\u{feff}{NDISPLAY}")] {
        assert_eq!(
            from_json(&text).unwrap().layout().hash(),
            from_json(NDISPLAY).unwrap().layout().hash()
        );
    }
}

#[test]
fn a_window_with_no_size_is_as_large_as_its_viewports() {
    let imported = edited(NDISPLAY, "\"w\": 2400, \"h\": 1600", "\"w\": 0, \"h\": 0").unwrap();
    let window = &imported.layout().node("walls").unwrap().windows()[0];
    assert_eq!((window.size(), window.viewports()[1].area()), (None, [0.5; 4]));
}

#[test]
fn what_is_changed_is_named() {
    for (sample, from, to, warning) in [
        (
            NDISPLAY,
            "\"z\": 170",
            "\"z\": 0",
            "`head` is moved from [0.000, 0.000, 0.500] to [0.000, 1.700, 0.500]",
        ),
        (
            NDISPLAY,
            "\"front\": { \"parentId\": \"room\"",
            "\"front\": { \"parentId\": \"glasses\"",
            "front hangs on the head",
        ),
        (
            NDISPLAY,
            "\"right_eye\": { \"parentId\": \"glasses\"",
            "\"right_eye\": { \"parentId\": \"room\"",
            "a layout has one viewer",
        ),
        (NDISPLAY, "\"walls\"", "\"leader\"", "is now named \"leader-2\""),
        (NDISPLAY, "\"walls\"", "\"a\\n\\u001b[2J\"", "is now named \"a[2J\""),
        (NDISPLAY, "192.0.2.11", "-oProxyCommand=x", "host is left out"),
        (NDISPLAY, "\"x\": 1200", "\"x\": 2000", "does not lie within its window"),
        (
            NDISPLAY,
            "\"fullScreen\"",
            "\"outputRemap\": { \"bEnable\": true }, \"fullScreen\"",
            "outputRemap is left out",
        ),
        (SGCT, "\"version\": 1", "\"scene\": { \"scale\": 2 }", "scene is left out"),
        (SGCT, "\"monitor\"", "\"mirrorx\": true, \"monitor\"", "these keys: mirrorx, port"),
        (SGCT, "\"tracked\": true", "\"tracked\": false", "will follow the head"),
        (
            SGCT,
            "\"x\": 2, \"y\": 0, \"z\": -2",
            "\"x\": 2, \"y\": 0, \"z\": -3",
            "its wall is no rectangle",
        ),
    ] {
        assert_warns(&edited(sample, from, to).unwrap(), &[warning]);
    }
}

#[test]
fn an_error_names_its_place() {
    for (sample, from, to, expected) in [
        (NDISPLAY, "5.00", "4.26", "nDisplay.version: only 4.27 and 5.00"),
        (NDISPLAY, "\"Room\"", "\"hall\"", "xforms.hinge: its parent \"hall\" is missing"),
        (NDISPLAY, "\"Room\"", "\"hinge\"", "its chain of parents is a loop"),
        (NDISPLAY, "\"screen\": \"front\"", "\"screen\": \"roof\"", "no screen is named \"roof\""),
        (
            NDISPLAY,
            "\"id\": \"desk\"",
            "\"id\": \"nobody\"",
            "primaryNode.id: no node has this name",
        ),
        (NDISPLAY, "\"width\": 300", "\"width\": \"300\"", "front.size.width: must be a number"),
        (NDISPLAY, "\"5.00\"", "“5.00”", "line 3 has curly quotes"),
        (
            SGCT,
            "\"hfov\": 90",
            "\"hfov\": 180",
            "projection.fov: a flat wall cannot reach 90 degrees",
        ),
        (SGCT, "\"yaw\": 90, ", "", "orientation: needs numbers for all of yaw"),
        (SGCT, "\"eye\": \"left\"", "\"user\": \"guest\"", "user: no user has this name"),
        (SGCT, "0.065", "null", "users[0].eyeseparation: must be a number"),
        (SGCT, "{", "<?xml", "this is XML"),
        (SGCT, "\"nodes\"", "\"knots\"", "neither SGCT's `nodes` nor `nDisplay`"),
    ] {
        let error = edited(sample, from, to).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    let error = from_json(&NDISPLAY.replace("\"simple\"", "\"mesh\"")).unwrap_err().to_string();
    assert!(error.starts_with("no viewport shows a flat wall; ") && error.contains("\"mesh\""));
}
