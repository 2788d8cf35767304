//! A rig's geometry and what looks wrong with it, also from a file that is no valid layout.

use std::array::from_fn;
use std::fs::File;
use std::path::Path;

use lockstep::MAX_FOLLOWERS;
use lockstep::bundle::Pose;
use lockstep::layout::Layout;
use lockstep::projection::{GeometryError, Wall};
use pulse_core::text::{self, Escaped};
use toml::de::{DeTable, DeValue};

pub(super) type Point = [f32; 3];

/// Two walls' corners that are this many metres apart were probably meant to meet.
const NEAR_MISS: std::ops::Range<f32> = 0.005..0.11;

/// A tiled wall with bezels has many, and they all say the same.
const MAX_GAPS: usize = 8;

pub(super) struct Outline {
    pub(super) name: String,
    /// Lower left, lower right, upper right and upper left.
    pub(super) corners: [Point; 4],
    pub(super) fault: Option<GeometryError>,
}

pub(super) struct Gap {
    pub(super) at: Point,
    walls: [usize; 2],
    metres: f32,
}

pub(super) struct Survey {
    pub(super) walls: Vec<Outline>,
    pub(super) gaps: Vec<Gap>,
    pub(super) head: Point,
    pub(super) tracker: Option<Point>,
}

impl Survey {
    pub(super) fn of_layout(layout: &Layout) -> Self {
        let walls = layout.walls().map(|(name, wall)| (name, wall.corners()));
        let origin = layout.tracker().to_room(&Pose::default()).position;
        let has_tracker = *layout.tracker() != Default::default();
        Self { tracker: has_tracker.then_some(origin), ..Self::new(walls, layout.head()) }
    }

    /// Whichever walls have three corners. `None` if there are none.
    pub(super) fn of_refused_file(path: &Path) -> Option<Self> {
        let text = text::read(File::open(path).ok()?, 1 << 20).ok()?;
        let root = DeTable::parse(&text).ok()?.into_inner();
        let walls = root.get("wall")?.get_ref().as_array()?.iter().filter_map(|wall| {
            let wall = wall.get_ref().as_table()?;
            let name = wall.get("name").and_then(|name| name.get_ref().as_str()).unwrap_or("?");
            let [origin, right, up] =
                ["lower_left", "lower_right", "upper_left"].map(|key| point(wall, key));
            Some((name, [origin?, right?, up?]))
        });
        let survey =
            Self::new(walls.take(MAX_FOLLOWERS), point(&root, "head").unwrap_or([0.0, 1.7, 0.0]));
        Some(survey).filter(|survey| !survey.walls.is_empty())
    }

    fn new<'a>(walls: impl Iterator<Item = (&'a str, [Point; 3])>, head: Point) -> Self {
        let outline = |(name, [origin, right, up]): (&str, [Point; 3])| Outline {
            name: Escaped(name).to_string(),
            corners: [origin, right, from_fn(|i| right[i] + up[i] - origin[i]), up],
            fault: Wall::new(origin, right, up).and_then(|wall| wall.project(head, 0.1, 1.0)).err(),
        };
        let walls: Vec<_> = walls.map(outline).collect();
        let pairs = (0..walls.len()).flat_map(|b| (0..b).map(move |a| [a, b]));
        let gaps = pairs.filter_map(|pair| {
            let [a, b] = pair.map(|index| walls[index].corners);
            let spans = a.into_iter().flat_map(|at| b.map(|other| (at, distance(at, other))));
            let (at, metres) = spans.into_iter().find(|(_, metres)| NEAR_MISS.contains(metres))?;
            Some(Gap { at, walls: pair, metres })
        });
        let gaps = gaps.take(MAX_GAPS).collect();
        Self { walls, gaps, head, tracker: None }
    }

    pub(super) fn remarks(&self) -> Vec<String> {
        let faults =
            self.walls.iter().filter_map(|it| Some(format!("\"{}\": {}", it.name, it.fault?)));
        let gaps = self.gaps.iter().map(|gap| {
            let ([a, b], millimetres) =
                (gap.walls.map(|it| &self.walls[it].name), gap.metres * 1e3);
            format!(
                "corners of \"{a}\" and \"{b}\" miss each other by {millimetres:.0} mm at {:.2?}",
                gap.at
            )
        });
        faults.chain(gaps).collect()
    }
}

fn distance(a: Point, b: Point) -> f32 {
    (0..3).map(|i| (a[i] - b[i]).powi(2)).sum::<f32>().sqrt()
}

fn point(table: &DeTable<'_>, key: &str) -> Option<Point> {
    let numbers = table.get(key)?.get_ref().as_array()?.iter().map(|item| match item.get_ref() {
        DeValue::Integer(number) => number.as_str().parse().ok(),
        DeValue::Float(number) => number.as_str().parse().ok().filter(|it: &f32| it.is_finite()),
        _ => None,
    });
    numbers.collect::<Option<Vec<f32>>>()?.try_into().ok()
}
