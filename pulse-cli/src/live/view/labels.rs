//! Writes text on the map so that nothing covers anything else.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

pub(super) struct Labels<'a> {
    buffer: &'a mut Buffer,
    area: Rect,
    /// The world x and z that the area spans.
    bounds: [[f64; 2]; 2],
    taken: Vec<Rect>,
}

impl<'a> Labels<'a> {
    pub(super) fn new(buffer: &'a mut Buffer, area: Rect, bounds: [[f64; 2]; 2]) -> Self {
        Self { buffer, area, bounds, taken: Vec::new() }
    }

    /// The cell that shows a world x and z, if any does.
    pub(super) fn cell(&self, [x, z]: [f32; 2]) -> Option<Position> {
        let [[west, east], [south, north]] = self.bounds;
        let along = |share: f64, cells: u16| {
            (0.0..1.0).contains(&share).then_some((share * f64::from(cells)) as u16)
        };
        let column = along((f64::from(x) - west) / (east - west), self.area.width)?;
        let row = along((north - f64::from(z)) / (north - south), self.area.height)?;
        let cell = Position::new(self.area.x + column, self.area.y + row);
        self.area.contains(cell).then_some(cell)
    }

    /// Draws a one-cell mark, unless the cell has one. Returns whether it did.
    pub(super) fn mark(&mut self, cell: Position, mark: char, style: Style) -> bool {
        let place = Rect::new(cell.x, cell.y, 1, 1);
        let is_free = !self.taken.iter().any(|taken| taken.intersects(place));
        if is_free {
            self.write(place, &mark.to_string(), style);
        }
        is_free
    }

    /// Writes `text` whole to the right of a cell, or else to its left, above it or below it, with
    /// a gap between it and all else. Returns whether there was room.
    pub(super) fn name(&mut self, cell: Position, text: &str, style: Style) -> bool {
        let (x, y, width) = (i32::from(cell.x), i32::from(cell.y), Span::raw(text).width() as i32);
        let own = Rect::new(cell.x, cell.y, 1, 1);
        let starts = [(x + 1, y), (x - width, y), (x - width / 2, y - 1), (x - width / 2, y + 1)];
        let place = starts.into_iter().find_map(|(x, y)| {
            let place =
                Rect::new(x.try_into().ok()?, y.try_into().ok()?, width.try_into().ok()?, 1);
            let with_gaps = Rect::new(place.x.saturating_sub(1), place.y, place.width + 2, 1);
            let is_free =
                self.taken.iter().all(|&taken| taken == own || !taken.intersects(with_gaps));
            (is_free && self.area.intersection(place) == place).then_some(place)
        });
        place.inspect(|&place| self.write(place, text, style)).is_some()
    }

    fn write(&mut self, place: Rect, text: &str, style: Style) {
        self.buffer.set_string(place.x, place.y, text, style);
        self.taken.push(place);
    }
}
