//! The world from above, north up, centred on our avatar.

use pulse_client::{AvatarState, Client, Escaped, Instant, Locomotion, Parcel, Source};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Stylize};
use ratatui::symbols::Marker;
use ratatui::text::Line;
use ratatui::widgets::canvas::{Canvas, Context, Rectangle};

use super::View;
use super::draw::boxed;
use super::labels::Labels;
use crate::world::Plot;

const ARROWS: [char; 8] = ['↑', '↗', '→', '↘', '↓', '↙', '←', '↖'];
/// From this width on, a scene's name is set off from its outline.
const ROOMY_COLUMNS: u16 = 60;
const ON_PULSE: Color = Color::Cyan;
const IN_ROOMS: Color = Color::Magenta;

pub(super) struct Map {
    /// We come first, since the first to want a cell gets it.
    pub(super) figures: Vec<Figure>,
    centre: [f32; 2],
    current_scene: Option<String>,
}

pub(super) struct Figure {
    pub(super) state: AvatarState,
    pub(super) is_idle: bool,
    pub(super) name: String,
    pub(super) emote: Option<String>,
    pub(super) style: Style,
}

impl Map {
    pub(super) fn take(client: &Client, now: Instant) -> Self {
        let short = |text: &str| {
            Escaped(text.rsplit(':').next().unwrap_or(text)).to_string().chars().take(12).collect()
        };
        let others = client.peers().filter_map(|peer| {
            let pose = peer.pose(now)?;
            let name = peer
                .profile()
                .map(|profile| short(&profile.name))
                .filter(|name: &String| !name.is_empty());
            Some(Figure {
                state: pose.state,
                is_idle: pose.locomotion == Locomotion::Idle,
                name: name.unwrap_or_else(|| peer.address().short()[..6].to_owned()),
                emote: peer.emote().map(|emote| short(emote.id())),
                style: Style::new().fg(if peer.source() == Source::Pulse {
                    ON_PULSE
                } else {
                    IN_ROOMS
                }),
            })
        });
        let own = client.session().outbound();
        let state = own.state().copied().unwrap_or_default();
        let us = Figure {
            state,
            is_idle: state.velocity == [0.0; 3],
            name: "you".into(),
            emote: own.emote(now).map(|emote| short(emote.id())),
            style: Style::new().green().bold(),
        };
        Self {
            figures: [us].into_iter().chain(others).collect(),
            centre: [state.position[0], state.position[2]],
            current_scene: client.scenes().current().map(|scene| scene.id.to_owned()),
        }
    }

    pub(super) fn draw(&self, frame: &mut Frame<'_>, area: Rect, view: &View<'_>) {
        let [x, z] = self.centre;
        let parcel = Parcel::containing(x, z).unwrap_or_default();
        let legend = Line::from(vec![" ● Pulse ".fg(ON_PULSE), "● rooms ".fg(IN_ROOMS)]);
        let block = boxed(format!(" Parcel {parcel} at {x:.1}, {z:.1} "))
            .title_bottom(legend.right_aligned());
        let inner = block.inner(area);
        // A cell is about twice as high as it is wide.
        let half_width = f64::from(view.map_width) / 2.0;
        let half_height =
            half_width * 2.0 * f64::from(inner.height) / f64::from(inner.width.max(1));
        let (x, z) = (f64::from(x), f64::from(z));
        let bounds = [[x - half_width, x + half_width], [z - half_height, z + half_height]];

        // The current scene comes last, so that a shared edge has its colour.
        let is_current = |plot: &Plot| self.current_scene.as_ref() == Some(&plot.id);
        let mut plots: Vec<_> = view.plots.iter().collect();
        plots.sort_by_key(|plot| is_current(plot));
        let color =
            |plot: &Plot| if is_current(plot) { Color::Yellow } else { Color::Indexed(242) };
        let canvas = Canvas::default().block(block).marker(Marker::Braille);
        let canvas = canvas.x_bounds(bounds[0]).y_bounds(bounds[1]).paint(|context| {
            draw_parcel_corners(context, bounds);
            plots.iter().for_each(|plot| draw_plot(context, plot, color(plot)));
        });
        frame.render_widget(canvas, area);

        // Every mark is placed before any name, so that a name never hides an avatar.
        let mut labels = Labels::new(frame.buffer_mut(), inner, bounds);
        let marked: Vec<_> = (self.figures.iter())
            .filter_map(|figure| {
                let [x, _, z] = figure.state.position;
                let cell = labels.cell([x, z])?;
                labels.mark(cell, figure.mark(), figure.style).then_some((cell, figure))
            })
            .collect();
        for (cell, figure) in marked {
            let with_emote =
                figure.emote.as_ref().map(|emote| format!("{} ({emote})", figure.name));
            if !with_emote.is_some_and(|text| labels.name(cell, &text, figure.style)) {
                labels.name(cell, &figure.name, figure.style);
            }
        }
        for plot in plots.iter().rev() {
            let corner = [plot.south_west.origin()[0], plot.north_east.origin()[1] + Parcel::SIZE];
            if let Some(cell) = labels.cell(corner) {
                let margin = if inner.width < ROOMY_COLUMNS { "" } else { " " };
                let name = format!("{margin}{}{margin}", Escaped(&plot.id));
                labels.name(cell, &name, color(plot).into());
            }
        }
    }
}

impl Figure {
    fn mark(&self) -> char {
        let heading = (self.state.yaw.rem_euclid(360.0) / 45.0).round() as usize % ARROWS.len();
        match (&self.emote, self.is_idle) {
            (Some(_), _) => '♪',
            (None, true) => '●',
            (None, false) => ARROWS[heading],
        }
    }
}

fn draw_parcel_corners(context: &mut Context<'_>, bounds: [[f64; 2]; 2]) {
    let size = f64::from(Parcel::SIZE);
    let [columns, rows] =
        bounds.map(|[low, high]| (low / size).ceil() as i32..=(high / size).floor() as i32);
    let corners =
        columns.flat_map(|x| rows.clone().map(move |z| (f64::from(x) * size, f64::from(z) * size)));
    let coords: Vec<_> = corners.collect();
    context.draw(&ratatui::widgets::canvas::Points { coords: &coords, color: Color::Indexed(242) });
}

fn draw_plot(context: &mut Context<'_>, plot: &Plot, color: Color) {
    let [x, y] = plot.south_west.origin().map(f64::from);
    let [east, north] = plot.north_east.origin().map(|metres| f64::from(metres + Parcel::SIZE));
    context.draw(&Rectangle { x, y, width: east - x, height: north - y, color });
}
