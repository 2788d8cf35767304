//! The view on ratatui's test backend.

use pulse_client::{AvatarState, Client, Instant, Settings, Snapshot, Tone, UnixTime, WallClock};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::style::Style;

use super::View;
use super::draw::{self, Picture};
use super::map::{Figure, Map};
use crate::live::report::{LogEntry, Reporter};
use crate::world;

fn picture(others: &[(&str, f32, f32)], change: impl FnOnce(&mut Snapshot)) -> Picture {
    let now = Instant::START;
    let clock = WallClock::new(now, UnixTime::default());
    let client = Client::builder(Settings::default()).build(now, clock, 1);
    let (mut snapshot, mut map) = (client.snapshot(now), Map::take(&client, now));
    change(&mut snapshot);
    map.figures.extend(others.iter().map(|&(name, x, z)| Figure {
        state: AvatarState::at([x, 0.0, z]),
        is_idle: true,
        name: name.into(),
        emote: None,
        style: Style::new(),
    }));
    Picture { snapshot, map }
}

fn screen(view: &View<'_>, picture: &Picture, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).expect("it cannot fail");
    terminal.draw(|frame| draw::everything(frame, view, picture)).expect("it cannot fail");
    terminal.backend().to_string()
}

fn words(screen: &str) -> Vec<&str> {
    screen.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

fn chat(text: &str) -> LogEntry {
    Reporter::new(Instant::START).own_chat(Instant::START, text, Ok(()))
}

#[test]
fn long_chat_is_read_whole_however_many_events_follow() {
    let line =
        "meet me by the fountain after the concert and bring everyone who still has a ticket";
    let mut view = View::new(&[]);
    view.log.push(chat(line));
    for number in 0..1000 {
        let text = format!("event{number}");
        view.log.push(LogEntry { json: None, text, tone: Tone::Muted, is_chat: false });
    }
    for (width, height) in [(80, 24), (60, 24), (140, 40)] {
        let screen = screen(&view, &picture(&[], |_| {}), width, height);
        let shown = words(&screen);
        assert!(line.split(' ').chain(["event999"]).all(|word| shown.contains(&word)), "{screen}");
    }
}

#[test]
fn the_end_of_a_long_draft_stays_in_sight() {
    let view = View { draft: Some(format!("{}end", "word ".repeat(40))), ..View::new(&[]) };
    assert!(screen(&view, &picture(&[], |_| {}), 80, 24).contains("word end▏"));
}

#[test]
fn a_name_on_the_map_is_whole_or_absent() {
    let (plots, names) = (world::plots(), ["Otter", "Heron", "Lynx", "Marten"]);
    let mut rng = pulse_core::Rng::new(1);
    let mut shown = 0;
    for _ in 0..50 {
        let crowd = names.map(|name| (name, rng.unit() * 70.0 - 35.0, rng.unit() * 6.0 - 3.0));
        let screen = screen(&View::new(&plots), &picture(&crowd, |_| {}), 80, 24);
        let map: Vec<_> =
            screen.lines().skip_while(|row| !row.contains("Parcel")).skip(1).collect();
        let map = map[..map.len() - 2].join("\n");
        for word in words(&map) {
            let is_known = ["you", "gallery", "plaza", "garden"].contains(&word);
            assert!(is_known || names.contains(&word), "{word} in\n{screen}");
            shown += usize::from(!is_known);
        }
    }
    assert!(shown > 150, "only {shown} of 200 names were shown");
}

#[test]
fn a_kick_and_its_reason_are_shown_even_on_a_collapsed_panel() {
    let reason =
        "sent away by the server: a moderator has closed this room for the night, try tomorrow";
    let picture = picture(&[], |snapshot| {
        snapshot.session_end = reason.into();
        snapshot.rooms.comms_on_hold = true;
    });
    for (shows_panel, height) in [(true, 24), (false, 24), (true, 10)] {
        let screen = screen(&View { shows_panel, ..View::new(&[]) }, &picture, 80, height);
        for text in ["DISCONNECTED: sent away by the server", "tomorrow", "r reconnect"] {
            assert!(screen.contains(text) && !screen.contains("ON HOLD"), "{screen}");
        }
    }
}

#[test]
fn a_tiny_terminal_is_filled_and_no_more() {
    let plots = world::plots();
    let mut view = View::new(&plots);
    view.log.push(chat("こんにちは, a line of some length"));
    let picture = picture(&[("Otter", 1.0, 1.0)], |it| it.session_end = "banned".into());
    for (width, height) in (1..12).flat_map(|width| (1..12).map(move |height| (width, height))) {
        assert_eq!(screen(&view, &picture, width, height).lines().count(), usize::from(height));
    }
}
