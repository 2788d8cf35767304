//! A converted rig as the text of a layout file.

use super::rig::{Machine, Rig, Viewer};

pub(super) fn layout(rig: &Rig, viewer: &Viewer) -> String {
    let mut lines =
        vec![format!("# Converted from {}. Metres, right-handed, with +Y up.", rig.format)];
    lines.extend(rig.warnings.iter().map(|warning| format!("# Warning: {warning}")));
    lines.push("version = 2\n".to_owned());
    lines.push(format!("eye_distance = {}", number(viewer.eye_distance)));
    lines.push(format!("head = {}", list(&viewer.position)));
    if let Some(tracker) = &rig.tracker {
        let [yaw, pitch, roll] = tracker.angles.map(number);
        lines.push(format!("\n[tracker]\nurl = {}", quoted(&tracker.url)));
        lines.push(format!("position = {}", list(&tracker.position)));
        lines.push(format!("yaw = {yaw}\npitch = {pitch}\nroll = {roll}"));
        lines.push(format!("head_offset = {}", list(&tracker.head_offset)));
    }
    for (name, corners) in &rig.walls {
        lines.push(format!("\n[[wall]]\nname = {}", quoted(name)));
        let corners = ["lower_left", "lower_right", "upper_left"].into_iter().zip(corners);
        lines.extend(corners.map(|(key, corner)| format!("{key} = {}", list(corner))));
    }
    lines.push("\n[leader]".to_owned());
    machine(rig, "leader", &rig.leader, &mut lines);
    for follower in &rig.followers {
        lines.push(format!("\n[[node]]\nname = {}", quoted(&follower.name)));
        machine(rig, "node", follower, &mut lines);
    }
    lines.join("\n") + "\n"
}

fn machine(rig: &Rig, table: &str, machine: &Machine, lines: &mut Vec<String>) {
    lines.extend(machine.host.as_ref().map(|host| format!("host = {}", quoted(host))));
    for window in &machine.windows {
        let pixels = |pair: [f64; 2]| list(&pair.map(f64::round));
        lines.push(format!("\n[[{table}.window]]"));
        lines.extend(window.position.map(|position| format!("position = {}", pixels(position))));
        let size = window.size.filter(|size| size.iter().all(|&side| side >= 1.0));
        lines.extend(size.map(|size| format!("size = {}", pixels(size))));
        let monitor = window.monitor.filter(|&monitor| monitor >= 0.0);
        lines.extend(monitor.map(|monitor| format!("monitor = {}", number(monitor.round()))));
        lines.extend(window.fullscreen.then(|| "fullscreen = true".to_owned()));
        lines.push("viewport = [".to_owned());
        for viewport in &window.viewports {
            let (wall, eye) = (quoted(&rig.walls[viewport.wall].0), viewport.eye);
            let area = match list(&viewport.area) {
                whole if whole == "[0, 0, 1, 1]" => String::new(),
                part => format!(", area = {part}"),
            };
            lines.push(format!("    {{ wall = {wall}, eye = \"{eye}\"{area} }},"));
        }
        lines.push("]".to_owned());
    }
}

/// Six decimals, which drops the noise of angles that were stored as `f32`.
fn number(value: f64) -> String {
    ((value * 1e6).round() / 1e6 + 0.0).to_string()
}

fn list(values: &[f64]) -> String {
    format!("[{}]", values.iter().copied().map(number).collect::<Vec<_>>().join(", "))
}

/// JSON's escapes are TOML's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
