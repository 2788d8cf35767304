//! The stay as a live view: the debug panel, a map and a log.

mod draw;
mod keys;
mod map;

use std::collections::VecDeque;
use std::time::Duration;

use pulse_core::Rng;
use pulse_core::debug::Tone;
use pulse_enet::clock;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use super::Player;
use super::news::News;
use crate::failure::Outcome;
use crate::logging;
use crate::world::Plot;

const FRAME: Duration = Duration::from_millis(33);
const LOG_LINES: usize = 200;

struct View<'a> {
    plots: &'a [Plot],
    log: VecDeque<(Tone, String)>,
    /// The line of chat being typed.
    draft: Option<String>,
    shows_panel: bool,
    /// How many metres the map is wide.
    map_width: f32,
    rng: Rng,
    wants_to_quit: bool,
}

pub(super) fn run(player: &mut Player, plots: &[Plot], greeting: Option<String>) -> Outcome {
    let view = View {
        plots,
        log: greeting.map(|text| (Tone::Plain, text)).into_iter().collect(),
        draft: None,
        shows_panel: true,
        map_width: 72.0,
        rng: Rng::new(1),
        wants_to_quit: false,
    };
    let _quiet = logging::Hush::new();
    let outcome = ratatui::try_init()
        .map_err(Into::into)
        .and_then(|mut terminal| view.show(&mut terminal, player));
    ratatui::try_restore()?;
    outcome
}

impl View<'_> {
    fn show(mut self, terminal: &mut DefaultTerminal, player: &mut Player) -> Outcome {
        while !self.wants_to_quit
            && let Some(news) = player.step()
        {
            let frame_end = clock::now() + FRAME;
            news.into_iter().for_each(|item| self.note(item));
            // The client is copied out first, so a slow terminal cannot hold up the link.
            let picture = draw::Picture::take(&player.client.lock(), clock::now());
            terminal.draw(|frame| draw::everything(frame, &self, &picture))?;
            while clock::now() < frame_end && event::poll(frame_end - clock::now())? {
                if let Event::Key(key) = event::read()?
                    && key.kind != KeyEventKind::Release
                {
                    self.handle_key(key, player);
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, news: News) {
        if self.log.len() == LOG_LINES {
            self.log.pop_front();
        }
        self.log.push_back((news.tone, news.text));
    }
}
