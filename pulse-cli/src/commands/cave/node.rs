//! `pulse cave node`: one command for every machine of a rig.

use std::path::PathBuf;
use std::time::Duration;

use lockstep::LEADER_NAME;
use lockstep::layout::listening_ip;

use super::lead::{PlanArgs, ShowArgs};
use super::{LAYOUT_VARIABLE, LEADER_VARIABLE, NODE_VARIABLE, NodeArgs, follow, lead};
use crate::address;
use crate::failure::{Failure, Outcome};
use crate::output::Output;

/// Long enough to walk from one machine to the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The rig
    #[arg(long, env = LAYOUT_VARIABLE, value_name = "FILE")]
    layout: PathBuf,
    /// This node's name, or "leader"
    #[arg(long, env = NODE_VARIABLE, value_name = "NAME", allow_hyphen_values = true)]
    node: String,
    /// The leader, as HOST:PORT [default: the layout's]
    #[arg(long, env = LEADER_VARIABLE, value_name = "ADDR", value_parser = address::unresolved)]
    leader: Option<String>,
    /// Save this node's picture of the last frame
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    show: ShowArgs,
    #[command(flatten)]
    common: NodeArgs,
}

pub(super) fn run(args: Args, output: Output) -> Outcome {
    let Args { layout: path, node, leader, png, plan, show, common } = args;
    let layout = super::load_layout(&path)?;
    let leader = leader.unwrap_or_else(|| layout.leader_address(layout.leader_port()));
    let layout = Some(path);
    if node != LEADER_NAME {
        let (connect_timeout, standby_bind, diverge_at) = (CONNECT_TIMEOUT, None, None);
        let args = follow::Args {
            leader,
            node,
            layout,
            connect_timeout,
            standby_bind,
            png,
            diverge_at,
            common,
        };
        return follow::run(args, output);
    }
    let port = leader.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    let port = port.ok_or_else(|| Failure::input(format!("\"{leader}\" is not HOST:PORT")))?;
    let bind = std::net::SocketAddr::new(listening_ip(&leader), port).to_string();
    lead::run(lead::Args { bind, followers: None, layout, png, plan, show, node: common }, output)
}
