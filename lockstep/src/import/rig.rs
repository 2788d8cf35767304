//! A rig as either format describes it, and the changes that make it fit a layout.

use std::fmt::Display;

use pulse_core::lockstep::check_name;
use pulse_core::text::Escaped;

use super::json::Json;
use super::{Converted, ImportError};
use crate::MAX_FOLLOWERS;
use crate::geometry::{Rotation, Vector, add, cross, dot, scale};
use crate::layout::file::is_host;
use crate::projection::Wall;

const MAX_WARNINGS: usize = 200;

/// An eye must be at least this far in front of a wall, in metres.
const CLEARANCE: f64 = 0.001;

/// The lower left, lower right and upper left corners.
pub(super) type Corners = [Vector; 3];

#[derive(Default)]
pub(super) struct Rig {
    pub(super) format: &'static str,
    pub(super) viewers: Vec<Viewer>,
    pub(super) walls: Vec<(String, Corners)>,
    pub(super) leader: Machine,
    pub(super) followers: Vec<Machine>,
    pub(super) tracker: Option<Tracker>,
    pub(super) warnings: Vec<String>,
}

/// One of SGCT's users or nDisplay's cameras.
#[derive(Clone)]
pub(super) struct Viewer {
    pub(super) name: String,
    pub(super) position: Vector,
    pub(super) rotation: Rotation,
    pub(super) eye_distance: f64,
}

#[derive(Default)]
pub(super) struct Machine {
    pub(super) name: String,
    pub(super) host: Option<String>,
    pub(super) windows: Vec<Window>,
}

#[derive(Default)]
pub(super) struct Window {
    pub(super) position: Option<[f64; 2]>,
    pub(super) size: Option<[f64; 2]>,
    pub(super) monitor: Option<f64>,
    pub(super) fullscreen: bool,
    pub(super) viewports: Vec<Viewport>,
}

pub(super) struct Viewport {
    /// An index into the rig's walls, and one into its viewers.
    pub(super) wall: usize,
    pub(super) viewer: usize,
    pub(super) eye: &'static str,
    pub(super) area: [f64; 4],
}

#[derive(Default)]
pub(super) struct Tracker {
    pub(super) url: String,
    pub(super) position: Vector,
    pub(super) angles: Vector,
    pub(super) head_offset: Vector,
}

/// The unit vector out of a wall's picture, towards the viewer.
pub(super) fn normal([origin, right, up]: Corners) -> Vector {
    let normal = cross(add(right, scale(origin, -1.0)), add(up, scale(origin, -1.0)));
    scale(normal, dot(normal, normal).sqrt().recip())
}

fn is_near(a: Vector, b: Vector) -> bool {
    (0..3).all(|i| (a[i] - b[i]).abs() < 1e-5)
}

/// `wanted` as printable text that is short enough, and that `is_free`.
fn free_name(wanted: &str, is_free: impl Fn(&str) -> bool) -> String {
    let is_printable = |c: &char| Escaped(c.encode_utf8(&mut [0; 4])).to_string() == c.to_string();
    let mut stem: String = wanted.chars().filter(is_printable).take(56).collect();
    while stem.len() > 56 {
        stem.pop();
    }
    let stem = Some(stem.trim()).filter(|stem| !stem.is_empty()).unwrap_or("unnamed");
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    std::iter::once(stem.to_owned()).chain(numbered).find(|name| is_free(name)).unwrap_or_default()
}

impl Rig {
    pub(super) fn warn(&mut self, warning: impl Display) {
        let warning = match self.warnings.len() {
            ..MAX_WARNINGS => Escaped(&warning.to_string()).to_string(),
            _ => "there are more warnings; mend these and import again".to_owned(),
        };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Says why `part` of the file is not in the layout.
    pub(super) fn leave_out(&mut self, part: &Json<'_>, reason: impl Display) {
        part.settle();
        self.warn(format_args!("{} is left out: {reason}", part.path));
    }

    /// The index of a new wall, or `None` if the corners make no rectangle and `viewport` is left
    /// out.
    pub(super) fn add_wall(
        &mut self,
        viewport: &Json<'_>,
        name: &str,
        corners: Corners,
    ) -> Converted<Option<usize>> {
        let [origin, right, up] = corners.map(|corner| corner.map(|c| c as f32));
        if let Err(error) = Wall::new(origin, right, up) {
            self.leave_out(viewport, format_args!("its wall is no rectangle: {error}"));
            return Ok(None);
        }
        if self.walls.len() == MAX_FOLLOWERS {
            return Err(viewport.error(format_args!("a layout has at most {MAX_FOLLOWERS} walls")));
        }
        let name = free_name(name, |name| self.walls.iter().all(|(known, _)| known != name));
        self.walls.push((name, corners));
        Ok(Some(self.walls.len() - 1))
    }

    pub(super) fn find_wall(&self, corners: Corners) -> Option<usize> {
        self.walls.iter().position(|(_, known)| (0..3).all(|i| is_near(known[i], corners[i])))
    }

    /// `area` if it lies within its window, and otherwise the whole window.
    pub(super) fn fit_area(&mut self, viewport: &Json<'_>, area: [f64; 4]) -> [f64; 4] {
        let fits =
            |start: f64, length: f64| start > -5e-4 && length > 1e-5 && start + length < 1.0004;
        if fits(area[0], area[2]) && fits(area[1], area[3]) {
            return area.map(|fraction| fraction.max(0.0));
        }
        self.warn(format_args!(
            "{} does not lie within its window, and now fills it",
            viewport.path
        ));
        [0.0, 0.0, 1.0, 1.0]
    }

    pub(super) fn host(&mut self, entry: &Json<'_>) -> Converted<Option<String>> {
        let host = entry.text()?.trim().to_ascii_lowercase();
        // To these programs 192.168.001.050 is decimal; a resolver would take it as octal.
        let numbers: Option<Vec<u8>> = host.split('.').map(|part| part.parse().ok()).collect();
        if let Some([a, b, c, d]) = numbers.as_deref() {
            return Ok(Some(format!("{a}.{b}.{c}.{d}")));
        }
        if !is_host(&host) {
            self.leave_out(entry, "it is no host name or IP address");
        }
        Ok(Some(host).filter(|host| is_host(host)))
    }

    pub(super) fn add_follower(&mut self, node: &Json<'_>, mut machine: Machine) -> Converted<()> {
        if machine.windows.is_empty() {
            self.leave_out(node, "it draws no wall");
            return Ok(());
        }
        if self.followers.len() == MAX_FOLLOWERS {
            return Err(node.error(format_args!("a layout has at most {MAX_FOLLOWERS} followers")));
        }
        let name = free_name(&machine.name, |name| {
            check_name(name).is_ok() && self.followers.iter().all(|known| known.name != name)
        });
        if name != machine.name {
            self.warn(format_args!("{} is now named \"{name}\"", node.path));
        }
        machine.name = name;
        self.followers.push(machine);
        Ok(())
    }

    /// Chooses the layout's one viewer: the one with the most viewports, in front of every wall.
    pub(super) fn settle(&mut self) -> Converted<Viewer> {
        let mut uses = vec![0; self.viewers.len()];
        let windows = self.followers.iter().chain([&self.leader]).flat_map(|it| &it.windows);
        windows.flat_map(|window| &window.viewports).for_each(|it| uses[it.viewer] += 1);
        let main =
            (0..uses.len()).rev().filter(|&index| uses[index] > 0).max_by_key(|&it| uses[it]);
        let Some(mut viewer) = main.map(|index| self.viewers[index].clone()) else {
            let reasons = self.warnings.iter().take(3).map(|warning| format!("; {warning}"));
            return Err(ImportError(format!(
                "no viewport shows a flat wall{}",
                String::from_iter(reasons)
            )));
        };

        for (other, uses) in std::mem::take(&mut self.viewers).into_iter().zip(uses) {
            let is_alike = is_near(other.position, viewer.position)
                && (other.eye_distance - viewer.eye_distance).abs() < 1e-6;
            if uses == 0 {
                self.warn(format_args!("{} is left out: no viewport uses it", other.name));
            } else if !is_alike {
                self.warn(format_args!(
                    "a layout has one viewer, so the viewports of {} now look from {}",
                    other.name, viewer.name
                ));
            }
        }
        if !is_near(viewer.rotation.apply([1.0, 0.0, 0.0]), [1.0, 0.0, 0.0]) {
            self.warn(format_args!(
                "{} is turned, but an untracked head looks along -Z",
                viewer.name
            ));
        }
        if !(0.0..=1.0).contains(&viewer.eye_distance) {
            return Err(ImportError(format!("{}: its eyes must be 0 to 1 m apart", viewer.name)));
        }
        self.move_in_front_of_walls(&mut viewer)?;
        Ok(viewer)
    }

    /// A tracked camera often rests on the floor, where it would have no picture.
    fn move_in_front_of_walls(&mut self, viewer: &mut Viewer) -> Converted<()> {
        let depth = |head: Vector, corners: Corners| {
            let normal = normal(corners);
            dot(add(head, scale(corners[0], -1.0)), normal)
                - normal[0].abs() * viewer.eye_distance / 2.0
        };
        let blocking =
            |head| self.walls.iter().find(|(_, corners)| depth(head, *corners) < CLEARANCE);
        let Some((first, _)) = blocking(viewer.position) else { return Ok(()) };
        let cause = format!("{} is not in front of the wall \"{first}\"", viewer.name);
        let moved = [1.7, 0.5, 0.1].into_iter().find_map(|distance| {
            let mut head = viewer.position;
            for _ in 0..8 {
                let Some((_, corners)) = blocking(head) else { return Some(head) };
                head = add(head, scale(normal(*corners), distance - depth(head, *corners)));
            }
            None
        });
        let moved = moved.ok_or_else(|| {
            ImportError(format!("{cause}, and no place near it is in front of all"))
        })?;
        self.warn(format_args!(
            "{cause}, so `head` is moved from {:.3?} to {moved:.3?}",
            viewer.position
        ));
        viewer.position = moved;
        Ok(())
    }
}
