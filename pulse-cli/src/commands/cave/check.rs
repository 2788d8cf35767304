//! `pulse cave check`.

use std::path::PathBuf;

use lockstep::layout::Layout;
use serde_json::json;

use crate::failure::Outcome;
use crate::output::Output;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The layout file
    #[arg(required_unless_present = "example")]
    layout: Option<PathBuf>,
    /// Print a layout of four walls and two eyes to start from
    #[arg(long, conflicts_with = "layout")]
    example: bool,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    let Some(path) = args.layout else {
        return output.emit(&json!({ "layout": Layout::EXAMPLE }), Layout::EXAMPLE.trim_end());
    };
    let layout = super::load_layout(&path)?;
    let mut text = format!("{:<16} {:<12} {:<6} size\n", "node", "wall", "eye");
    let mut nodes = Vec::new();
    for node in layout.nodes() {
        let (name, wall, eye) = (node.name(), node.wall_name(), node.eye().to_string());
        let [width, height] = node.wall().size();
        let mark = if node.is_essential() { "  essential" } else { "" };
        text += &format!("{name:<16} {wall:<12} {eye:<6} {width:.2} x {height:.2} m{mark}\n");
        nodes.push(
            json!({ "name": name, "wall": wall, "eye": eye, "essential": node.is_essential() }),
        );
    }
    let hash = super::summary::hex(layout.hash());
    text += &format!("ok: {} nodes, layout hash {hash}", nodes.len());
    output.emit(&json!({ "layout_hash": hash, "nodes": nodes }), text)
}
