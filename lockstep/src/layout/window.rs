//! What a node draws: windows, and in each a picture of a wall for each viewport.

use std::array::from_fn;

use super::Eye;
use crate::StateHasher;
use crate::bundle::Pose;
use crate::projection::{Wall, cross};

/// A window for the application to open.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    pub(super) position: Option<[i32; 2]>,
    pub(super) size: Option<[u32; 2]>,
    pub(super) monitor: Option<u32>,
    pub(super) fullscreen: bool,
    pub(super) viewports: Vec<Viewport>,
}

impl Window {
    /// Its upper left corner on the desktop in pixels, if the layout says.
    pub fn position(&self) -> Option<[i32; 2]> {
        self.position
    }

    /// Its width and height in pixels, if the layout says.
    pub fn size(&self) -> Option<[u32; 2]> {
        self.size
    }

    /// The monitor that it is on, counting from 0, if the layout says.
    pub fn monitor(&self) -> Option<u32> {
        self.monitor
    }

    /// Whether it takes over its monitor.
    pub fn is_fullscreen(&self) -> bool {
        self.fullscreen
    }

    /// Its pictures, at least one. `eye = "both"` gives two with the same area, the left eye's
    /// first, for the application to combine as its displays need.
    pub fn viewports(&self) -> &[Viewport] {
        &self.viewports
    }

    /// Whether version 1 could describe it: one picture, placed as the application likes.
    pub(super) fn is_plain(&self) -> bool {
        matches!(&self.viewports[..], [only] if only.area == Viewport::WHOLE)
            && (self.position, self.size, self.monitor) == (None, None, None)
            && !self.fullscreen
    }

    pub(super) fn add_to(&self, hasher: StateHasher) -> StateHasher {
        let stated = [
            self.position.map(|it| it.map(i64::from)),
            self.size.map(|it| it.map(i64::from)),
            self.monitor.map(|it| [it.into(), 0]),
        ];
        let numbers = stated.into_iter().flat_map(|pair| pair.unwrap_or([i64::MIN; 2]));
        let hasher = numbers.fold(hasher, |hasher, number| hasher.u64(number as u64));
        let hasher = hasher.u64(self.fullscreen.into()).u64(self.viewports.len() as u64);
        self.viewports.iter().fold(hasher, |hasher, it| {
            hasher.text(&it.wall_name).text(it.eye.name()).floats(&[it.eye_offset]).floats(&it.area)
        })
    }
}

/// One wall, as one eye sees it, in a part of a window.
#[derive(Clone, Debug, PartialEq)]
pub struct Viewport {
    pub(super) wall_name: String,
    pub(super) wall: Wall,
    pub(super) eye: Eye,
    /// Metres to the head's right.
    pub(super) eye_offset: f32,
    pub(super) area: [f32; 4],
}

impl Viewport {
    pub(super) const WHOLE: [f32; 4] = [0.0, 0.0, 1.0, 1.0];

    /// The name of its wall.
    pub fn wall_name(&self) -> &str {
        &self.wall_name
    }

    /// The wall that it shows.
    pub fn wall(&self) -> &Wall {
        &self.wall
    }

    /// The eye that it is for.
    pub fn eye(&self) -> Eye {
        self.eye
    }

    /// Its left edge, top edge, width and height as fractions of the window, from the upper left.
    pub fn area(&self) -> [f32; 4] {
        self.area
    }

    /// Where its eye is. The eyes lie along the head's own X axis, the left one towards -X.
    pub fn eye_position(&self, head: &Pose) -> [f32; 3] {
        let ([x, y, z, w], offset) = (head.rotation, [self.eye_offset, 0.0, 0.0]);
        let twist = cross([x, y, z], offset).map(|c| 2.0 * c);
        let swing = cross([x, y, z], twist);
        from_fn(|i| head.position[i] + offset[i] + w * twist[i] + swing[i])
    }
}
