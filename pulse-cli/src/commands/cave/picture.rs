//! A node's own picture: the show projected onto each of its walls, for each eye.

use std::array::from_fn;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::{DrawTarget, OriginDimensions, Pixel, RgbColor, Size};
use lockstep::layout::{Viewport, Window};
use lockstep::projection::{DepthRange, Projection};

use super::scenery::{self, Colour};
use super::show::Show;
use crate::failure::{Failure, Outcome};

const PIXELS_PER_METRE: f32 = 90.0;
const LONGEST_SIDE: f32 = 2000.0;
const MAX_VIEWPORTS: usize = 16;

/// Samples along each side of a pixel.
const SAMPLES: usize = 3;

type Clip = [f32; 4];

/// The distances of a point inside the left, right, bottom, top and near planes.
const PLANES: [fn(Clip) -> f32; 5] =
    [|p| p[3] + p[0], |p| p[3] - p[0], |p| p[3] + p[1], |p| p[3] - p[1], |p| p[2]];

/// `None` while the tracked head is behind the wall.
fn projection(viewport: &Viewport, show: &Show) -> Option<Projection> {
    viewport.wall().project(viewport.eye_position(&show.bundle().head), 0.05, 1000.0).ok()
}

/// How many avatars and bodies these windows show, counted in each viewport.
pub(super) fn count_in_view(windows: &[Window], show: &Show) -> usize {
    let viewports = windows.iter().flat_map(Window::viewports);
    let points = viewports.filter_map(|it| projection(it, show)).flat_map(|projection| {
        let poses = show.poses().iter();
        poses.map(move |(_, pose)| projection.to_clip(pose.position, DepthRange::ZeroToOne))
    });
    points.filter(|&point| PLANES.iter().all(|inside| inside(point) >= 0.0)).count()
}

/// The viewports side by side.
pub(super) fn draw(windows: &[Window], show: &Show) -> Outcome<Picture> {
    let viewports = windows.iter().flat_map(Window::viewports).take(MAX_VIEWPORTS);
    let parts: Vec<_> = viewports.map(|viewport| draw_viewport(viewport, show)).collect();
    let height = parts.iter().map(|part| part.height).max();
    let height =
        height.ok_or_else(|| Failure::input("the layout gives this node no wall to draw"))?;
    let mut picture = Picture::new(parts.iter().map(|part| part.width).sum(), height, [0; 3]);
    let mut left = 0;
    for part in &parts {
        picture.paste(part, [left, 0]);
        left += part.width;
    }
    Ok(picture)
}

fn draw_viewport(viewport: &Viewport, show: &Show) -> Picture {
    let [width, height] = (viewport.wall().size())
        .map(|metres| (metres * PIXELS_PER_METRE).round().clamp(1.0, LONGEST_SIDE) as usize);
    let Some(projection) = projection(viewport, show) else {
        return Picture::new(width, height, [0; 3]);
    };
    let mut fine = Picture::new(width * SAMPLES, height * SAMPLES, scenery::SKY);
    for shape in scenery::shapes(show) {
        let corners = shape.corners.iter().map(|&it| projection.to_clip(it, DepthRange::ZeroToOne));
        let visible = PLANES.into_iter().fold(corners.collect(), clip);
        let on_wall = |[x, y, _, w]: Clip| {
            [(1.0 + x / w) * fine.width as f32 / 2.0, (1.0 - y / w) * fine.height as f32 / 2.0]
        };
        let outline: Vec<_> = visible.into_iter().map(on_wall).collect();
        fine.fill(&outline, shape.colour);
    }
    fine.shrunk()
}

fn edges<T: Copy>(corners: &[T]) -> impl Iterator<Item = (T, T)> {
    corners.iter().copied().zip(corners.iter().copied().cycle().skip(1))
}

/// The part of a polygon that lies inside one plane.
fn clip(corners: Vec<Clip>, inside: fn(Clip) -> f32) -> Vec<Clip> {
    let mut kept = Vec::new();
    for (from, to) in edges(&corners) {
        let (a, b) = (inside(from), inside(to));
        if a >= 0.0 {
            kept.push(from);
        }
        if (a >= 0.0) != (b >= 0.0) {
            kept.push(from_fn(|i| from[i] + (to[i] - from[i]) * a / (a - b)));
        }
    }
    kept
}

pub(super) struct Picture {
    pub(super) width: usize,
    pub(super) height: usize,
    pixels: Vec<Colour>,
}

impl Picture {
    pub(super) fn new(width: usize, height: usize, colour: Colour) -> Self {
        Self { width, height, pixels: vec![colour; width * height] }
    }

    /// Fills a convex polygon.
    fn fill(&mut self, outline: &[[f32; 2]], colour: Colour) {
        for (row, pixels) in self.pixels.chunks_mut(self.width).enumerate() {
            let y = row as f32 + 0.5;
            let mut crossings = edges(outline)
                .filter(|(from, to)| (from[1] <= y) != (to[1] <= y))
                .map(|([x0, y0], [x1, y1])| x0 + (x1 - x0) * (y - y0) / (y1 - y0))
                .map(|x| (x.round() as usize).min(self.width));
            if let (Some(a), Some(b)) = (crossings.next(), crossings.next()) {
                pixels[a.min(b)..a.max(b)].fill(colour);
            }
        }
    }

    fn shrunk(&self) -> Self {
        let (width, height) = (self.width / SAMPLES, self.height / SAMPLES);
        let mut sums = vec![[0usize; 3]; width * height];
        for (index, &[red, green, blue]) in self.pixels.iter().enumerate() {
            let sum =
                &mut sums[index / self.width / SAMPLES * width + index % self.width / SAMPLES];
            *sum = [sum[0] + red as usize, sum[1] + green as usize, sum[2] + blue as usize];
        }
        let average = |sum: [usize; 3]| sum.map(|channel| (channel / (SAMPLES * SAMPLES)) as u8);
        Self { width, height, pixels: sums.into_iter().map(average).collect() }
    }

    pub(super) fn paste(&mut self, part: &Self, [left, top]: [usize; 2]) {
        let rows = self.pixels.chunks_mut(self.width).skip(top);
        for (row, source) in rows.zip(part.pixels.chunks(part.width)) {
            row.iter_mut().skip(left).zip(source).for_each(|(pixel, source)| *pixel = *source);
        }
    }

    pub(super) fn save(&self, path: &Path) -> Outcome {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_filter(png::Filter::NoFilter);
        (encoder.write_header())
            .and_then(|mut writer| writer.write_image_data(self.pixels.as_flattened()))
            .map_err(Failure::job)?;
        fs::write(path, bytes)
            .map_err(|error| Failure::job(format!("cannot write {}: {error}", path.display())))
    }

    /// Reads back what [`save`](Self::save) wrote.
    pub(super) fn load(path: &Path) -> Outcome<Self> {
        let decoder = png::Decoder::new(BufReader::new(File::open(path)?));
        let mut reader = decoder.read_info().map_err(Failure::job)?;
        let (width, height) = reader.info().size();
        let mut picture = Self::new(width as usize, height as usize, [0; 3]);
        reader.next_frame(picture.pixels.as_flattened_mut()).map_err(Failure::job)?;
        Ok(picture)
    }
}

impl OriginDimensions for Picture {
    fn size(&self) -> Size {
        Size::new(self.width as u32, self.height as u32)
    }
}

impl DrawTarget for Picture {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(at, colour) in pixels {
            let (x, y) = (at.x as usize, at.y as usize);
            if x < self.width && y < self.height {
                self.pixels[y * self.width + x] = [colour.r(), colour.g(), colour.b()];
            }
        }
        Ok(())
    }
}
