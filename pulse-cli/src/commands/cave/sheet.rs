//! The example rig's walls, folded out flat on one labelled sheet.

use embedded_graphics::mono_font::MonoTextStyle;
use embedded_graphics::mono_font::ascii::FONT_8X13;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::{Drawable, Point};
use embedded_graphics::text::{Baseline, Text};
use lockstep::layout::{Eye, Node};

use super::picture::Picture;
use super::scenery::{BODY, Colour, GRID, SHIRT};

pub(super) const PAPER: Colour = [255; 3];
pub(super) const INK: Colour = [24, 28, 40];
const MARGIN: usize = 12;
const LINE: usize = 20;

/// Lays out the pictures of the example layout's nodes, one block for each eye.
pub(super) fn compose(walls: &[(&Node, Picture)], frame: u64) -> Picture {
    // In that rig the floor is as deep as every wall is wide.
    let (side, tall) =
        walls.first().map_or((0, 0), |(_, front)| (front.width + 1, front.height + 1));
    let block = LINE + tall + side + MARGIN;
    let eyes = if walls.len() > 1 { &[Eye::Left, Eye::Right][..] } else { &[Eye::Left] };
    let mut sheet = Picture::new(3 * side + 2 * MARGIN, MARGIN + eyes.len() * block, PAPER);

    for (index, &eye) in eyes.iter().enumerate() {
        let top = MARGIN + index * block;
        let title = format!("Frame {frame}, {eye} eye: three walls and the floor, folded out flat");
        write(&mut sheet, &title, [MARGIN, top], INK);
        for (node, picture) in walls.iter().filter(|(node, _)| node.eye() == eye) {
            let (column, down) = match node.wall_name() {
                "left" => (0, 0),
                "right" => (2, 0),
                "floor" => (1, tall),
                _ => (1, 0),
            };
            let [x, y] = [MARGIN + column * side, top + LINE + down];
            sheet.paste(picture, [x, y]);
            let label = format!("{} (node {})", node.wall_name(), node.name());
            let label_y = if down == 0 { y + 6 } else { y + picture.height - LINE };
            write(&mut sheet, &label, [x + 6, label_y], INK);
        }
    }

    let top = MARGIN + LINE + tall + LINE;
    let key = [
        (SHIRT, "avatars from a Pulse world"),
        (BODY, "bodies that the leader moves"),
        (GRID, "a 1 m grid on the ground"),
    ];
    for (row, (colour, meaning)) in key.into_iter().enumerate() {
        sheet.paste(&Picture::new(12, 12, colour), [MARGIN, top + row * LINE]);
        write(&mut sheet, meaning, [MARGIN + LINE, top + row * LINE], INK);
    }
    let caption = "Each panel was drawn by its own\nprocess. Lines meet at the\nseams. They bend there on paper,\n\
                   and look straight from inside.";
    write(&mut sheet, caption, [MARGIN + 2 * side + MARGIN, top], INK);
    sheet
}

pub(super) fn write(
    sheet: &mut Picture,
    text: &str,
    [x, y]: [usize; 2],
    [red, green, blue]: Colour,
) {
    let style = MonoTextStyle::new(&FONT_8X13, Rgb888::new(red, green, blue));
    let at = Point::new(x as i32, y as i32);
    let Ok(_) = Text::with_baseline(text, at, style, Baseline::Top).draw(sheet);
}
