//! A Godot 4 node, `PulseComms`, with the calls and signals of the Godot explorer's comms manager.
//!
//! ```sh
//! cargo build --release -p pulse-godot-example --features engine
//! ```
//!
//! [`movement`] and [`signals`] hold its logic and are tested without the engine. The node only
//! converts types. It is type-checked, and has never been run in Godot.

pub mod movement;
#[cfg(feature = "engine")]
mod node;
pub mod signals;
