//! A rig drawn from three sides, with whatever is wrong in red.

use std::array::from_fn;

use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::{Drawable, Point as Pixel, Primitive};
use embedded_graphics::primitives::{Circle, Line, PrimitiveStyle};

use super::survey::{Outline, Point, Survey};
use crate::commands::cave::picture::Picture;
use crate::commands::cave::scenery::Colour;
use crate::commands::cave::sheet::{INK, PAPER, write};

const RED: Colour = [220, 20, 30];
const FAINT: Colour = [218, 222, 228];
const GREY: Colour = [110, 116, 128];
const WALLS: [Colour; 6] =
    [[0, 100, 190], [0, 135, 90], [170, 110, 0], [125, 70, 180], [0, 135, 155], [95, 115, 20]];

const LARGE: usize = 800;
const SMALL: usize = LARGE / 2;
const LINE: usize = 18;
const LETTER: usize = 8;
const MAX_REMARKS: usize = 12;

const KEY: &str = "Each wall has a dot at its lower left corner, a thick lower edge and a pin \
                   towards its viewer. Rings mark corners that nearly meet.";

/// A title, and the directions in the room that point right and up in the picture.
type Side = (&'static str, [Point; 2]);

const OBLIQUE: Side =
    ("From behind, above and to the right", [[0.906, 0.0, -0.423], [-0.179, 0.906, -0.383]]);
const TOP: Side = ("From above", [[1.0, 0.0, 0.0], [0.0, 0.0, -1.0]]);
const BACK: Side = ("From behind", [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);

pub(super) fn draw(survey: &Survey) -> Picture {
    let remarks: Vec<_> = survey.remarks().into_iter().take(MAX_REMARKS).collect();
    let mut sheet = Picture::new(LARGE + SMALL, LARGE + (remarks.len() + 2) * LINE, FAINT);
    sheet.paste(&View::draw(survey, OBLIQUE, LARGE - 1), [0, 0]);
    sheet.paste(&View::draw(survey, TOP, SMALL - 1), [LARGE, 0]);
    sheet.paste(&View::draw(survey, BACK, SMALL - 1), [LARGE, SMALL]);
    sheet.paste(&Picture::new(sheet.width, sheet.height, PAPER), [0, LARGE]);
    write(&mut sheet, KEY, [LETTER, LARGE + LINE / 2], INK);
    for (index, remark) in remarks.iter().enumerate() {
        write(&mut sheet, remark, [LETTER, LARGE + LINE / 2 + (index + 1) * LINE], RED);
    }
    sheet
}

/// A parallel projection that fits the whole rig.
struct View {
    picture: Picture,
    axes: [Point; 2],
    centre: [f32; 2],
    pixels_per_metre: f32,
    /// The boxes that labels have taken.
    labels: Vec<[i32; 3]>,
}

impl View {
    fn draw(survey: &Survey, (title, axes): Side, side: usize) -> Picture {
        let corners = survey.walls.iter().flat_map(|wall| wall.corners);
        let points: Vec<_> = corners.chain([survey.head, [0.0; 3]]).chain(survey.tracker).collect();
        let [across, up] = axes.map(|axis| extent(points.iter().map(|&point| dot(axis, point))));
        let span = (across[1] - across[0]).max(up[1] - up[0]).max(0.01);
        let mut view = Self {
            picture: Picture::new(side, side, PAPER),
            axes,
            centre: [across, up].map(|[low, high]| low.midpoint(high)),
            pixels_per_metre: 0.76 * side as f32 / span,
            labels: Vec::new(),
        };
        let step = view.draw_floor(&points, span);
        write(&mut view.picture, &format!("{title}; grid {step} m"), [LETTER, LETTER], INK);
        let colour_of =
            |index: usize, wall: &Outline| wall.fault.map_or(WALLS[index % WALLS.len()], |_| RED);
        // What is wrong goes on top.
        let mut walls: Vec<_> = survey.walls.iter().enumerate().collect();
        walls.sort_by_key(|(_, wall)| wall.fault.is_some());
        for &(index, wall) in &walls {
            view.draw_wall(wall, colour_of(index, wall), span / 16.0);
        }
        survey
            .gaps
            .iter()
            .for_each(|gap| view.circle(gap.at, 25, PrimitiveStyle::with_stroke(rgb(RED), 3)));
        for (name, at) in [("head", Some(survey.head)), ("tracker", survey.tracker)] {
            let Some(at @ [x, _, z]) = at else { continue };
            view.line(at, [x, 0.0, z], GREY, 1);
            view.circle(at, 11, PrimitiveStyle::with_fill(rgb(INK)));
            view.label(name, at, INK);
        }
        // The small views have no room for the names of a tiled rig.
        for &(index, wall) in walls.iter().rev().filter(|_| side > SMALL || walls.len() <= 8) {
            view.label(&wall.name, middle(wall), colour_of(index, wall));
        }
        view.picture
    }

    /// Draws a grid at height 0 and the axes, and returns the grid's step in metres.
    fn draw_floor(&mut self, points: &[Point], span: f32) -> f32 {
        let step = 10f32.powf((span / 2.0).log10().floor());
        let [xs, zs] = [0, 2].map(|axis| {
            let [low, high] = extent(points.iter().map(|point| point[axis] / step));
            [low.floor().max(-50.0), high.ceil().min(50.0)]
        });
        let lines =
            |[low, high]: [f32; 2]| (low as i32..=high as i32).map(|index| index as f32 * step);
        lines(xs).for_each(|x| self.line([x, 0.0, zs[0] * step], [x, 0.0, zs[1] * step], FAINT, 1));
        lines(zs).for_each(|z| self.line([xs[0] * step, 0.0, z], [xs[1] * step, 0.0, z], FAINT, 1));
        for (axis, name) in ["+X", "+Y", "+Z"].into_iter().enumerate() {
            let tip = from_fn(|i| if i == axis { span / 10.0 } else { 0.0 });
            if self.pixel(tip) != self.pixel([0.0; 3]) {
                self.line([0.0; 3], tip, GREY, 1);
                self.label(name, tip, GREY);
            }
        }
        step
    }

    fn draw_wall(&mut self, wall: &Outline, colour: Colour, pin: f32) {
        // Drawn a little inside its edges, so that two walls that meet can both be seen.
        let (centre, inset) = (middle(wall), 4.0 / self.pixels_per_metre);
        let corners @ [origin, right, _, up] = wall.corners.map(|corner| {
            let inward: Point = from_fn(|i| centre[i] - corner[i]);
            moved(corner, inward, inset)
        });
        for index in 0..4 {
            self.line(
                corners[index],
                corners[(index + 1) % 4],
                colour,
                if index == 0 { 4 } else { 2 },
            );
        }
        self.circle(
            moved(origin, from_fn(|i| centre[i] - origin[i]), 3.0 * inset),
            11,
            PrimitiveStyle::with_fill(rgb(colour)),
        );
        let [a, b]: [Point; 2] = [right, up].map(|corner| from_fn(|i| corner[i] - origin[i]));
        let normal = from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
        let tip = moved(centre, normal, pin);
        self.line(centre, tip, colour, 1);
        self.circle(tip, 5, PrimitiveStyle::with_fill(rgb(colour)));
    }

    /// Clamped, so that no line is long to draw.
    fn pixel(&self, point: Point) -> Pixel {
        let [x, y] =
            from_fn(|i| (dot(self.axes[i], point) - self.centre[i]) * self.pixels_per_metre);
        let half = self.picture.width as f32 / 2.0;
        let [x, y] = [half + x, half - y].map(|at| at.round().clamp(-4000.0, 4000.0) as i32);
        Pixel::new(x, y)
    }

    fn line(&mut self, from: Point, to: Point, colour: Colour, width: u32) {
        let line = Line::new(self.pixel(from), self.pixel(to));
        let Ok(()) = line
            .into_styled(PrimitiveStyle::with_stroke(rgb(colour), width))
            .draw(&mut self.picture);
    }

    fn circle(&mut self, at: Point, diameter: u32, style: PrimitiveStyle<Rgb888>) {
        let Ok(()) = Circle::with_center(self.pixel(at), diameter)
            .into_styled(style)
            .draw(&mut self.picture);
    }

    /// Centred below `at`, or further down if that place is taken.
    fn label(&mut self, text: &str, at: Point, colour: Colour) {
        let text: String = text.chars().take(32).collect();
        let (at, width) = (self.pixel(at), (text.chars().count() * LETTER) as i32);
        let left = (at.x - width / 2).min(self.picture.width as i32 - width).max(0);
        let is_free = |top: &i32| {
            self.labels
                .iter()
                .all(|&[l, t, w]| (t - top).abs() >= 13 || l + w <= left || left + width <= l)
        };
        let top = (0..4).map(|row| at.y + 8 + 13 * row).find(is_free).unwrap_or(at.y + 8).max(0);
        self.labels.push([left, top, width]);
        let place = [left as usize, top as usize];
        self.picture.paste(&Picture::new(width.max(1) as usize, 13, PAPER), place);
        write(&mut self.picture, &text, place, colour);
    }
}

fn rgb([red, green, blue]: Colour) -> Rgb888 {
    Rgb888::new(red, green, blue)
}

fn dot(a: Point, b: Point) -> f32 {
    (0..3).map(|i| a[i] * b[i]).sum()
}

fn middle(wall: &Outline) -> Point {
    from_fn(|i| wall.corners[0][i].midpoint(wall.corners[2][i]))
}

fn moved(point: Point, direction: Point, metres: f32) -> Point {
    let length = dot(direction, direction).sqrt().max(f32::EPSILON);
    from_fn(|i| point[i] + direction[i] / length * metres)
}

fn extent(values: impl Iterator<Item = f32>) -> [f32; 2] {
    values.fold([f32::MAX, f32::MIN], |[low, high], value| [low.min(value), high.max(value)])
}
