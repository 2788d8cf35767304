//! The run as a live view: the debug panel, a map and a log.

mod draw;
mod keys;
mod labels;
mod log;
mod map;
#[cfg(test)]
mod tests;

use std::time::Duration;

use pulse_client::clock;
use pulse_core::Rng;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use self::log::Log;
use super::player::Player;
use super::report::LogEntry;
use crate::failure::Outcome;
use crate::logging;
use crate::world::Plot;

const FRAME: Duration = Duration::from_millis(33);

struct View<'a> {
    plots: &'a [Plot],
    log: Log,
    /// The line of chat being typed.
    draft: Option<String>,
    shows_panel: bool,
    /// How many metres the map is wide.
    map_width: f32,
    rng: Rng,
    wants_to_quit: bool,
}

pub(super) fn run(player: &mut Player, plots: &[Plot], greeting: Option<String>) -> Outcome {
    let mut view = View::new(plots);
    greeting.inspect(|text| view.log.push(LogEntry::hint(text)));
    let _pause = logging::LogPause::new();
    let outcome = ratatui::try_init()
        .map_err(Into::into)
        .and_then(|mut terminal| view.show(&mut terminal, player));
    ratatui::try_restore()?;
    outcome
}

impl<'a> View<'a> {
    fn new(plots: &'a [Plot]) -> Self {
        Self {
            plots,
            log: Log::default(),
            draft: None,
            shows_panel: true,
            map_width: 72.0,
            rng: Rng::new(1),
            wants_to_quit: false,
        }
    }

    fn show(mut self, terminal: &mut DefaultTerminal, player: &mut Player) -> Outcome {
        while !self.wants_to_quit
            && let Some(entries) = player.step()
        {
            let frame_end = clock::now() + FRAME;
            entries.into_iter().for_each(|entry| self.log.push(entry));
            // The client is copied out first, so a slow terminal cannot hold up the link.
            let mut picture = draw::Picture::take(&player.client.lock(), clock::now());
            player.voice.mark_speaking(&mut picture.snapshot);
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
}
