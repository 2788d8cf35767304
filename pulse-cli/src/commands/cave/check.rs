//! `pulse cave check`.

mod drawing;
mod survey;

use std::path::PathBuf;

use lockstep::LEADER_NAME;
use lockstep::layout::{Layout, Viewport, Window};
use lockstep::tracker::Decoder;
use serde_json::{Value, json};
use survey::Survey;

use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The layout file
    #[arg(required_unless_present = "example")]
    layout: Option<PathBuf>,
    /// Print a layout of four walls and two eyes to start from
    #[arg(long, conflicts_with = "layout")]
    example: bool,
    /// Draw the rig to this file, even if a corner is wrong
    #[arg(long, value_name = "FILE", conflicts_with = "example")]
    png: Option<PathBuf>,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    let Some(path) = args.layout else {
        return output.emit(&json!({ "layout": Layout::EXAMPLE }), Layout::EXAMPLE.trim_end());
    };
    let layout = super::load_layout(&path);
    let survey = match &layout {
        Ok(layout) => Some(Survey::of_layout(layout)),
        Err(_) => Survey::of_refused_file(&path),
    };
    if let (Some(png), Some(survey)) = (&args.png, &survey) {
        drawing::draw(survey).save(png)?;
    }
    let layout = layout?;
    if let Some(url) = layout.tracker().url() {
        Decoder::new(url, layout.tracker())
            .map_err(|error| Failure::input(format!("{}: url: {error}", path.display())))?;
    }
    let warnings: Vec<_> = survey.iter().flat_map(Survey::remarks).collect();
    warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));

    let mut text = format!("{:<16} {:<12} {:<6} size\n", "node", "wall", "eye");
    text += &rows(LEADER_NAME, layout.leader_host(), layout.leader_windows(), "");
    let mut nodes = Vec::new();
    for node in layout.nodes() {
        let marks = [
            (node.is_essential(), "  essential"),
            (layout.standby() == Some(node.name()), "  standby"),
        ];
        let marks: String =
            marks.iter().filter(|(is_so, _)| *is_so).map(|(_, mark)| *mark).collect();
        text += &rows(node.name(), node.host(), node.windows(), &marks);
        nodes.push(json!({
            "name": node.name(), "wall": node.wall_name(), "eye": node.eye().to_string(),
            "essential": node.is_essential(), "host": node.host(),
            "viewports": viewports_json(node.windows()),
        }));
    }
    let hash = super::summary::hex(layout.hash());
    let drawing = if layout.leader_windows().is_empty() { "" } else { " and a leader that draws" };
    text += &format!("ok: {} nodes{drawing}, layout hash {hash}", nodes.len());
    let leader = json!({
        "host": layout.leader_host(), "port": layout.leader_port(), "standby": layout.standby(),
        "viewports": viewports_json(layout.leader_windows()),
    });
    output.emit(
        &json!({ "layout_hash": hash, "nodes": nodes, "leader": leader, "warnings": warnings }),
        text,
    )
}

/// One row for each viewport.
fn rows(name: &str, host: Option<&str>, windows: &[Window], marks: &str) -> String {
    let host = host.map(|host| format!("  on {host}")).unwrap_or_default();
    let row = |viewport: &Viewport| {
        let (wall, eye, [width, height]) =
            (viewport.wall_name(), viewport.eye(), viewport.wall().size());
        format!("{name:<16} {wall:<12} {eye:<6} {width:.2} x {height:.2} m{host}{marks}\n")
    };
    windows.iter().flat_map(Window::viewports).map(row).collect()
}

fn viewports_json(windows: &[Window]) -> Vec<Value> {
    let viewports = windows.iter().enumerate().flat_map(|(index, window)| {
        window.viewports().iter().map(move |it| {
            json!({ "window": index, "wall": it.wall_name(), "eye": it.eye().to_string(), "area": it.area() })
        })
    });
    viewports.collect()
}
