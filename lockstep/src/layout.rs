//! The one file that describes a rig: its walls, and which node draws which wall for which eye.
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
//! let eye = node.eye_position(&Pose::at(layout.head()));
//! let projection = node.wall().project(eye, 0.1, 100.0)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The format, by way of [`Layout::EXAMPLE`]:
//!
//! ```toml
#![doc = include_str!("../layouts/four-walls.toml")]
//! ```

mod file;

use std::array::from_fn;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::str::FromStr;

use pulse_core::text::Escaped;

use crate::bundle::Pose;
use crate::projection::{Wall, cross};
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

/// Which eye a node draws for.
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
    hash: u64,
}

impl Layout {
    /// A layout file for a CAVE of four walls and two eyes.
    pub const EXAMPLE: &str = include_str!("../layouts/four-walls.toml");

    /// Reads and checks a layout file.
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

    /// The wall called `name`: for a leader that draws one too.
    pub fn wall(&self, name: &str) -> Option<&Wall> {
        self.walls.iter().find(|(known, _)| known == name).map(|(_, wall)| wall)
    }

    /// A hash of what the file means. Comments, line ends, order and the spelling of numbers do
    /// not change it.
    pub fn hash(&self) -> u64 {
        self.hash
    }

    /// Settings for a leader that waits for these nodes and refuses other layouts.
    pub fn leader_config(&self) -> LeaderConfig {
        let config = LeaderConfig::named(self.nodes.iter().map(Node::name));
        let essential = self.nodes.iter().filter(|node| node.essential).map(Node::name);
        essential.fold(config.with_layout_hash(self.hash), LeaderConfig::with_essential)
    }

    fn new(text: &str, head: [f32; 3], walls: Vec<(String, Wall)>, mut nodes: Vec<Node>) -> Self {
        let named = |name: &str| StateHasher::new().u64(name.len() as u64).bytes(name.as_bytes());
        let of_walls =
            walls.iter().map(|(name, wall)| named(name).floats(wall.corners().as_flattened()));
        let of_nodes = nodes.iter().map(|node| {
            let hasher = named(&node.name).u64(node.essential.into()).floats(&[node.eye_offset]);
            hasher.bytes(node.wall_name.as_bytes())
        });
        let parts = of_walls.chain(of_nodes).chain([StateHasher::new().floats(&head)]);
        let mut parts: Vec<u64> = parts.map(StateHasher::finish).collect();
        parts.sort_unstable();
        let hash = parts.into_iter().fold(StateHasher::new(), StateHasher::u64).finish();
        nodes.iter_mut().for_each(|node| node.layout_hash = hash);
        Self { text: text.to_owned(), head, walls, nodes, hash }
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
    wall_name: String,
    wall: Wall,
    eye: Eye,
    /// Metres to the head's right.
    eye_offset: f32,
    essential: bool,
    layout_hash: u64,
}

impl Node {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of its wall.
    pub fn wall_name(&self) -> &str {
        &self.wall_name
    }

    /// The wall that it draws.
    pub fn wall(&self) -> &Wall {
        &self.wall
    }

    /// The eye that it draws for.
    pub fn eye(&self) -> Eye {
        self.eye
    }

    /// Whether its loss stops the cluster under any policy.
    pub fn is_essential(&self) -> bool {
        self.essential
    }

    /// Where its eye is. The eyes lie along the head's own X axis, the left one towards -X.
    pub fn eye_position(&self, head: &Pose) -> [f32; 3] {
        let ([x, y, z, w], offset) = (head.rotation, [self.eye_offset, 0.0, 0.0]);
        let twist = cross([x, y, z], offset).map(|c| 2.0 * c);
        let swing = cross([x, y, z], twist);
        from_fn(|i| head.position[i] + offset[i] + w * twist[i] + swing[i])
    }

    /// Settings for this follower, with its name and the layout's hash.
    pub fn follower_config(&self) -> FollowerConfig {
        FollowerConfig::new(&self.name).with_layout_hash(self.layout_hash)
    }
}
