//! The one file that describes a rig: its walls, its machines, which of them draws which wall for
//! which eye, and where its tracker stands.
//!
//! ```
//! use lockstep::bundle::Pose;
//! use lockstep::layout::Layout;
//!
//! let layout: Layout = Layout::EXAMPLE.parse()?; // or Layout::load("rig.toml")
//! let node = layout.node("floor-left")?;
//! let config = node.follower_config();
//!
//! // Each frame, with the head from the bundle:
//! for viewport in node.windows().iter().flat_map(|window| window.viewports()) {
//!     let eye = viewport.eye_position(&Pose::at(layout.head()));
//!     let projection = viewport.wall().project(eye, 0.1, 100.0)?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The format, by way of [`Layout::EXAMPLE`]:
//!
//! ```toml
#![doc = include_str!("../layouts/four-walls.toml")]
//! ```
//!
//! Version 2 adds hosts, windows, a leader that draws, a standby and a tracker:
//!
//! ```toml
#![doc = include_str!("../layouts/tracked-corner.toml")]
//! ```

pub(crate) mod file;
mod network;
mod placement;
mod table;
mod window;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::str::FromStr;

pub use network::listening_ip;
pub use placement::TrackerPlacement;
use pulse_core::text::Escaped;
pub use window::{Viewport, Window};

use crate::bundle::Pose;
use crate::projection::Wall;
use crate::{FollowerConfig, LeaderConfig, StateHasher};

const MAX_FILE_BYTES: usize = 1 << 20;

/// Why a layout cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LayoutError {
    /// The file is wrong.
    #[error("line {line}: {}{}", .key.as_ref().map_or(String::new(), |key| format!("{}: ", Escaped(key))), Escaped(.problem))]
    #[non_exhaustive]
    Invalid {
        /// Where, counting from 1.
        line: usize,
        /// The key at fault, if there is one.
        key: Option<String>,
        /// What is wrong.
        problem: String,
    },
    /// The layout has no node of this name.
    #[error("the layout has no node \"{}\"; it has {}", Escaped(.name), .known.join(", "))]
    #[non_exhaustive]
    UnknownNode {
        /// The name asked for.
        name: String,
        /// The names that it has.
        known: Vec<String>,
    },
    /// The file is over 1 MiB.
    #[error("a layout may have at most {MAX_FILE_BYTES} bytes")]
    TooLarge,
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Which eye a picture is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Eye {
    /// Between the eyes, for a rig without stereo.
    #[default]
    Mono,
    /// The left eye.
    Left,
    /// The right eye.
    Right,
}

impl Eye {
    const fn name(self) -> &'static str {
        match self {
            Self::Mono => "mono",
            Self::Left => "left",
            Self::Right => "right",
        }
    }
}

impl fmt::Display for Eye {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A checked rig. It displays as the text that it was read from.
#[derive(Clone, Debug)]
pub struct Layout {
    text: String,
    head: [f32; 3],
    walls: Vec<(String, Wall)>,
    nodes: Vec<Node>,
    leader_host: Option<String>,
    port: u16,
    leader_windows: Vec<Window>,
    standby: Option<String>,
    tracker: TrackerPlacement,
    hash: u64,
}

impl Layout {
    /// A layout file for a CAVE of four walls and two eyes.
    pub const EXAMPLE: &str = include_str!("../layouts/four-walls.toml");

    /// Reads and checks a layout file, in UTF-8 or, with a byte order mark, UTF-16.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LayoutError> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(LayoutError::TooLarge);
        }
        file::as_text(&bytes)?.parse()
    }

    /// Where the viewer's head is when nothing tracks it.
    pub fn head(&self) -> [f32; 3] {
        self.head
    }

    /// The followers, in the file's order.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The follower called `name`.
    pub fn node(&self, name: &str) -> Result<&Node, LayoutError> {
        self.nodes.iter().find(|node| node.name == name).ok_or_else(|| LayoutError::UnknownNode {
            name: name.to_owned(),
            known: self.nodes.iter().map(|node| node.name.clone()).collect(),
        })
    }

    /// The leader's machine, if the layout says.
    pub fn leader_host(&self) -> Option<&str> {
        self.leader_host.as_deref()
    }

    /// The port that the leader listens on.
    pub fn leader_port(&self) -> u16 {
        self.port
    }

    /// What the leader draws, which may be nothing.
    pub fn leader_windows(&self) -> &[Window] {
        &self.leader_windows
    }

    /// The follower that takes over if the leader dies. Give its settings a
    /// [standby address](FollowerConfig::with_standby_address).
    pub fn standby(&self) -> Option<&str> {
        self.standby.as_deref()
    }

    /// Where the tracker stands.
    pub fn tracker(&self) -> &TrackerPlacement {
        &self.tracker
    }

    /// The walls and their names, in the file's order.
    pub fn walls(&self) -> impl Iterator<Item = (&str, &Wall)> {
        self.walls.iter().map(|(name, wall)| (name.as_str(), wall))
    }

    /// The wall called `name`.
    pub fn wall(&self, name: &str) -> Option<&Wall> {
        self.walls.iter().find(|(known, _)| known == name).map(|(_, wall)| wall)
    }

    /// A hash of what the file means. Comments, line ends, the order of walls and nodes and the
    /// spelling of numbers do not change it. Nor do the version, hosts, the port and the tracker's
    /// URL, since one machine may know another by a different address.
    pub fn hash(&self) -> u64 {
        self.hash
    }

    /// Settings for a leader that waits for these nodes, refuses other layouts and has the
    /// layout's standby.
    pub fn leader_config(&self) -> LeaderConfig {
        let config = LeaderConfig::named(self.nodes.iter().map(Node::name));
        let config = self.standby.iter().fold(config, LeaderConfig::with_standby);
        let essential = self.nodes.iter().filter(|node| node.essential).map(Node::name);
        essential.fold(config.with_layout_hash(self.hash), LeaderConfig::with_essential)
    }

    /// What version 1 could not say counts only where it is used, so those files keep their hash.
    fn with_hash(mut self) -> Self {
        let named = |name: &str| StateHasher::new().text(name);
        let with = |hasher, windows: &[Window]| windows.iter().fold(hasher, |it, w| w.add_to(it));
        let mut parts = vec![StateHasher::new().floats(&self.head)];
        parts
            .extend(self.walls().map(|(name, it)| named(name).floats(it.corners().as_flattened())));
        for node in &self.nodes {
            let (hasher, first) = (named(&node.name).u64(node.essential.into()), node.first());
            parts.push(match &node.windows[..] {
                [only] if only.is_plain() => {
                    hasher.floats(&[first.eye_offset]).bytes(first.wall_name.as_bytes())
                }
                windows => with(hasher, windows),
            });
        }
        if !self.leader_windows.is_empty() {
            parts.push(with(named(crate::LEADER_NAME), &self.leader_windows));
        }
        parts.extend(self.standby().map(|name| named("standby").text(name)));
        let [placed, unplaced] =
            [&self.tracker, &TrackerPlacement::default()].map(|it| it.add_to(named("tracker")));
        parts.extend((placed != unplaced).then_some(placed));

        let mut parts: Vec<u64> = parts.into_iter().map(StateHasher::finish).collect();
        parts.sort_unstable();
        self.hash = parts.into_iter().fold(StateHasher::new(), StateHasher::u64).finish();
        self.nodes.iter_mut().for_each(|node| node.layout_hash = self.hash);
        self
    }
}

impl FromStr for Layout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        if text.len() > MAX_FILE_BYTES { Err(LayoutError::TooLarge) } else { file::parse(text) }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// One follower of a [`Layout`].
#[derive(Clone, Debug)]
pub struct Node {
    name: String,
    host: Option<String>,
    /// Never empty.
    windows: Vec<Window>,
    essential: bool,
    layout_hash: u64,
}

impl Node {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its machine, if the layout says.
    pub fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }

    /// All that it draws: at least one window.
    pub fn windows(&self) -> &[Window] {
        &self.windows
    }

    fn first(&self) -> &Viewport {
        &self.windows[0].viewports[0]
    }

    /// The name of its first viewport's wall.
    pub fn wall_name(&self) -> &str {
        self.first().wall_name()
    }

    /// The wall of its first viewport, which in a version 1 layout is its only one.
    pub fn wall(&self) -> &Wall {
        self.first().wall()
    }

    /// The eye of its first viewport.
    pub fn eye(&self) -> Eye {
        self.first().eye()
    }

    /// Whether its loss stops the cluster under any policy.
    pub fn is_essential(&self) -> bool {
        self.essential
    }

    /// The [eye position](Viewport::eye_position) of its first viewport.
    pub fn eye_position(&self, head: &Pose) -> [f32; 3] {
        self.first().eye_position(head)
    }

    /// Settings for this follower, with its name and the layout's hash.
    pub fn follower_config(&self) -> FollowerConfig {
        FollowerConfig::new(&self.name).with_layout_hash(self.layout_hash)
    }
}
