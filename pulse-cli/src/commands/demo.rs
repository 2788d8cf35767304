//! `pulse demo`.

use crate::failure::{Failure, Outcome};
use crate::output::Output;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_args: Args, _output: Output) -> Outcome {
    Err(Failure::job("not built yet"))
}
