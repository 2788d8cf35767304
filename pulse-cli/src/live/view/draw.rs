//! Lays the view out for the terminal's size.

use pulse_core::debug::{Snapshot, Tone};
use pulse_core::text::Escaped;
use pulse_core::{Client, Instant};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph};

use super::map::Map;
use super::{View, keys};

/// The adapter line of a local realm, and the borders.
const PANEL_COLUMNS: u16 = 68;

/// All that one frame shows of the client.
pub(super) struct Picture {
    snapshot: Snapshot,
    map: Map,
}

impl Picture {
    pub(super) fn take(client: &Client, now: Instant) -> Self {
        Self { snapshot: client.snapshot(now), map: Map::take(client, now) }
    }
}

pub(super) fn everything(frame: &mut Frame<'_>, view: &View<'_>, picture: &Picture) {
    use Constraint::{Fill, Length};
    let [body, footer] = Layout::vertical([Fill(1), Length(1)]).areas(frame.area());
    let is_wide = body.width >= PANEL_COLUMNS + 34;
    let most_panel_rows = if is_wide { body.height * 2 / 3 } else { body.height / 2 + 1 };
    let panel = panel_lines(view, &picture.snapshot, most_panel_rows.saturating_sub(2).into());
    let panel_rows = Length((panel.len() as u16 + 2).min(most_panel_rows));

    let (panel_area, log_area, map_area) = if is_wide {
        let [left, map] = Layout::horizontal([Length(PANEL_COLUMNS), Fill(1)]).areas(body);
        let [panel, log] = Layout::vertical([panel_rows, Fill(1)]).areas(left);
        (panel, log, map)
    } else {
        let [panel, below] = Layout::vertical([panel_rows, Fill(1)]).areas(body);
        let log_columns = if below.width >= 72 { below.width * 2 / 5 } else { 0 };
        let [map, log] = Layout::horizontal([Fill(1), Length(log_columns)]).areas(below);
        (panel, log, map)
    };
    frame.render_widget(Paragraph::new(panel).block(boxed(" Multiplayer Debug ")), panel_area);
    picture.map.draw(frame, map_area, view);
    draw_log(frame, log_area, view);
    frame.render_widget(footer_line(view), footer);
}

pub(super) fn boxed<'a>(title: impl Into<Line<'a>>) -> Block<'a> {
    let block = Block::bordered().border_type(BorderType::Rounded);
    block.border_style(Color::DarkGray).title(title.into().bold().fg(Color::Reset))
}

/// As many peers as fit `rows`; collapsed, the Pulse line alone.
fn panel_lines(view: &View<'_>, snapshot: &Snapshot, rows: usize) -> Vec<Line<'static>> {
    let without_peers = snapshot.panel_with_rows(0).len();
    let mut lines = snapshot.panel_with_rows(rows.saturating_sub(without_peers));
    if !view.shows_panel || lines.len() > rows {
        lines.retain(|line| {
            ["Pulse:", "Peers:"].iter().any(|start| line.to_string().starts_with(start))
        });
    }
    let span = |(tone, text): (Tone, &str)| Span::styled(text.to_owned(), style(tone));
    lines.iter().map(|line| line.spans().map(span).collect()).collect()
}

fn draw_log(frame: &mut Frame<'_>, area: Rect, view: &View<'_>) {
    let hidden = view.log.len().saturating_sub(area.height.saturating_sub(2).into());
    let lines =
        view.log.iter().skip(hidden).map(|(tone, text)| Line::styled(text.as_str(), style(*tone)));
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()).block(boxed(" Events ")), area);
}

fn footer_line(view: &View<'_>) -> Line<'static> {
    match &view.draft {
        Some(draft) => Line::from(vec![" say: ".bold(), format!("{}▏", Escaped(draft)).into()]),
        None => (keys::HELP.iter())
            .flat_map(|(key, action)| {
                [format!(" {key} ").bold(), format!("{action} ").fg(Color::Gray)]
            })
            .collect(),
    }
}

fn style(tone: Tone) -> Style {
    Style::new().fg(match tone {
        Tone::Good => Color::Green,
        Tone::Pending => Color::Yellow,
        Tone::Warning => Color::Indexed(208),
        Tone::Bad => Color::Red,
        Tone::Muted => Color::Indexed(245),
        _ => Color::Reset,
    })
}
