//! One module per subcommand.

pub(crate) mod cave;
pub(crate) mod demo;
pub(crate) mod join;
pub(crate) mod replay;
pub(crate) mod scene;
pub(crate) mod serve;
pub(crate) mod settings;
pub(crate) mod swarm;
