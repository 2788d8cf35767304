//! ART DTrack's ASCII output: one datagram a frame, one line for each kind of target.
//!
//! A target is blocks of numbers in brackets: `[id quality ..][x y z][matrix]`, and for a Flystick
//! `[button words, then axes]`. Positions are millimetres and matrices go column by column.

use std::array::from_fn;

use pulse_core::Instant;

use super::inputs::{Body, Inputs, MAX_AXES, MAX_BUTTONS, SILENCE_LIMIT};
use crate::geometry::{Rotation, Vector};

/// A frame that is at most this far behind came out of order. Any other is from a restart.
const REORDER_WINDOW: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Body(u32),
    Flystick(u32),
}

#[derive(Debug)]
pub(super) struct Selection {
    /// A body's id.
    pub(super) head: Option<u32>,
    pub(super) wand: Option<Target>,
}

#[derive(Debug)]
pub(super) struct Parser {
    selection: Selection,
    /// The newest frame's counter, and when it came.
    newest: Option<(u64, Instant)>,
}

/// The selected targets of one datagram.
#[derive(Default)]
struct Frame<'a> {
    counter: Option<u64>,
    head: Option<(Vector, Rotation)>,
    wand: Option<(Vector, Rotation)>,
    /// The number of buttons, and the block that holds them and the axes.
    controls: Option<(usize, &'a str)>,
}

impl Parser {
    pub(super) fn new(selection: Selection) -> Self {
        Self { selection, newest: None }
    }

    pub(super) fn handle_datagram(
        &mut self,
        now: Instant,
        datagram: &[u8],
        inputs: &mut Inputs,
    ) -> Result<(), &'static str> {
        let text = str::from_utf8(datagram).map_err(|_| "a datagram that is not DTrack's text")?;
        let mut frame = Frame::default();
        for line in text.split(['\r', '\n', '\0']) {
            self.read_line(line, &mut frame).ok_or("a DTrack line that is cut off or malformed")?;
        }
        let counter = frame.counter.ok_or("a datagram with no DTrack frame counter")?;
        let lag = self.newest.and_then(|(newest, _)| newest.checked_sub(counter));
        if lag.is_some_and(|lag| (1..=REORDER_WINDOW).contains(&lag)) {
            return Ok(());
        }
        self.newest = Some((counter, now));
        inputs.set_pose(now, Body::Head, frame.head);
        inputs.set_pose(now, Body::Wand, frame.wand);
        let Some((buttons, block)) = frame.controls else {
            inputs.let_go();
            return Ok(());
        };
        let mut values = numbers(block).flatten();
        for (index, word) in values.by_ref().take(buttons.div_ceil(32)).enumerate() {
            for button in (32 * index..buttons).take(32) {
                inputs.set_button(button, word as i64 >> (button % 32) & 1 == 1);
            }
        }
        inputs.set_axes(values);
        Ok(())
    }

    pub(super) fn handle_timeout(&mut self, now: Instant, inputs: &mut Inputs) {
        if self.newest.take_if(|(_, at)| now >= *at + SILENCE_LIMIT).is_some() {
            inputs.let_go();
        }
    }

    /// Lines of other kinds are skipped.
    fn read_line<'a>(&self, line: &'a str, frame: &mut Frame<'a>) -> Option<()> {
        let (words, mut blocks) = line.split_at(line.find('[').unwrap_or(line.len()));
        let mut words = words.split_ascii_whitespace();
        let is_flystick = match words.next() {
            Some("fr") => return words.next()?.parse().ok().map(|it| frame.counter = Some(it)),
            Some("6d") => false,
            Some("6df2") => true,
            _ => return Some(()),
        };
        // A Flystick line first says how many are calibrated.
        let count: u32 = words.nth(is_flystick.into())?.parse().ok()?;
        for _ in 0..count {
            let header = take_block(&mut blocks)?;
            let [id, quality] = first(header)?;
            let position = first::<3>(take_block(&mut blocks)?)?.map(|mm| mm / 1000.0);
            let matrix: [f64; 9] = first(take_block(&mut blocks)?)?;
            let rotation = Rotation::from_columns(from_fn(|c| from_fn(|row| matrix[3 * c + row])));
            let pose = rotation.filter(|_| quality >= 0.0).map(|rotation| (position, rotation));
            let controls =
                if is_flystick { Some(take_controls(header, &mut blocks)?) } else { None };

            let id = (id >= 0.0).then_some(id as u32)?;
            let target = if is_flystick { Target::Flystick(id) } else { Target::Body(id) };
            if self.selection.head.map(Target::Body) == Some(target) {
                frame.head = pose;
            }
            if self.selection.wand == Some(target) {
                (frame.wand, frame.controls) = (pose, controls);
            }
        }
        Some(())
    }
}

fn take_controls<'a>(header: &str, blocks: &mut &'a str) -> Option<(usize, &'a str)> {
    let [_, _, buttons, axes] = first(header)?.map(|count| count as usize);
    let block = take_block(blocks)?;
    let found = numbers(block).try_fold(0, |found, number| number.map(|_| found + 1))?;
    let fits = buttons <= MAX_BUTTONS && axes <= MAX_AXES;
    (fits && found == buttons.div_ceil(32) + axes).then_some((buttons, block))
}

fn take_block<'a>(blocks: &mut &'a str) -> Option<&'a str> {
    let (block, rest) = blocks.trim_start().strip_prefix('[')?.split_once(']')?;
    *blocks = rest;
    Some(block)
}

fn numbers(block: &str) -> impl Iterator<Item = Option<f64>> {
    block.split_ascii_whitespace().map(|word| word.parse().ok())
}

/// The first numbers of a block. Older controllers put three angles after a position.
fn first<const N: usize>(block: &str) -> Option<[f64; N]> {
    let (mut values, mut numbers) = ([0.0; N], numbers(block));
    for value in &mut values {
        *value = numbers.next()??;
    }
    Some(values)
}
