//! Lays the view out for the terminal's size.

use pulse_client::{Client, Escaped, Instant, Snapshot, Tone};
use ratatui::Frame;
use ratatui::layout::{Constraint, Direction, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph};

use super::log::wrap;
use super::map::Map;
use super::{View, keys};

/// The adapter line of a local realm, and the borders.
const PANEL_COLUMNS: u16 = 68;
/// With fewer columns, the log goes under the map and not beside it.
const SIDE_BY_SIDE_COLUMNS: u16 = 72;

/// All that one frame shows of the client.
pub(super) struct Picture {
    pub(super) snapshot: Snapshot,
    pub(super) map: Map,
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
    let (panel_columns, most_panel_rows) = if is_wide {
        (PANEL_COLUMNS, body.height / 3 * 2)
    } else {
        (body.width, (body.height / 2).max(6))
    };
    let [columns, rows] =
        [panel_columns, most_panel_rows].map(|size| size.saturating_sub(2).into());
    let panel = panel_lines(view, &picture.snapshot, columns, rows);
    let panel_rows = Length((panel.len() as u16 + 2).min(most_panel_rows));

    let (panel_area, log_area, map_area) = if is_wide {
        let [left, map] = Layout::horizontal([Length(PANEL_COLUMNS), Fill(1)]).areas(body);
        let [panel, log] = Layout::vertical([panel_rows, Fill(1)]).areas(left);
        (panel, log, map)
    } else {
        let [panel, below] = Layout::vertical([panel_rows, Fill(1)]).areas(body);
        let is_side_by_side = below.width >= SIDE_BY_SIDE_COLUMNS;
        let direction = if is_side_by_side { Direction::Horizontal } else { Direction::Vertical };
        let [map, log] = Layout::new(direction, [Fill(1), Fill(1)]).areas(below);
        (panel, log, map)
    };
    frame.render_widget(Paragraph::new(panel).block(boxed(" Multiplayer Debug ")), panel_area);
    picture.map.draw(frame, map_area, view);
    draw_log(frame, log_area, view);
    // The end of a long draft is what is being typed.
    let line = footer_line(view, &picture.snapshot);
    let hidden =
        view.draft.as_ref().map_or(0, |_| line.width().saturating_sub(footer.width.into()));
    frame.render_widget(Paragraph::new(line).scroll((0, hidden as u16)), footer);
}

pub(super) fn boxed<'a>(title: impl Into<Line<'a>>) -> Block<'a> {
    let block = Block::bordered().border_type(BorderType::Rounded);
    block.border_style(Color::DarkGray).title(title.into().bold().fg(Color::Reset))
}

/// As many peers as fit `rows`. Collapsed, it keeps Pulse, the count and why the session ended.
fn panel_lines(
    view: &View<'_>,
    snapshot: &Snapshot,
    columns: usize,
    rows: usize,
) -> Vec<Line<'static>> {
    let render = |peers: usize, is_collapsed: bool| {
        let mut lines = Vec::new();
        for line in snapshot.panel_with_rows(peers) {
            let text = line.to_string();
            if text.starts_with("DISCONNECTED:") {
                let wrapped = wrap(&text, columns).into_iter();
                lines.extend(wrapped.map(|row| Line::styled(row, style(Tone::Bad))));
            } else if !is_collapsed || text.starts_with("Pulse:") || text.starts_with("Peers:") {
                let span = |(tone, text): (Tone, &str)| Span::styled(text.to_owned(), style(tone));
                lines.push(line.spans().map(span).collect());
            }
        }
        lines
    };
    // The last of these says how many peers are left out, and may be cut off.
    let without_peers = render(0, false).len();
    let needed = without_peers - usize::from(!snapshot.peers.is_empty());
    let is_collapsed = !view.shows_panel || needed > rows;
    let all_fit = needed + snapshot.peers.len() <= rows;
    render(rows.saturating_sub(if all_fit { needed } else { without_peers }), is_collapsed)
}

fn draw_log(frame: &mut Frame<'_>, area: Rect, view: &View<'_>) {
    let block = boxed(" Events ");
    let inner = block.inner(area);
    let rows = view.log.rows(inner.width.into(), inner.height.into());
    let lines: Vec<_> =
        rows.into_iter().map(|(tone, text)| Line::styled(text, style(tone))).collect();
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

fn footer_line(view: &View<'_>, snapshot: &Snapshot) -> Line<'static> {
    let help: &[_] =
        if snapshot.session_end.is_empty() { &keys::HELP } else { &keys::HELP_WHEN_ENDED };
    match &view.draft {
        Some(draft) => Line::from(vec![" say: ".bold(), format!("{}▏", Escaped(draft)).into()]),
        None => (help.iter())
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
