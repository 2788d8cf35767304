//! What is printed for each step: these structs as JSON, or the same for people.

use std::fmt;

use pulse_core::Address;
use pulse_core::text::Escaped;
use serde::Serialize;

/// Longer lists of people are cut short on a terminal.
pub(super) const MOST_LISTED: usize = 8;

#[derive(Serialize)]
pub(super) struct StepReport {
    pub(super) step: usize,
    pub(super) line: usize,
    pub(super) action: String,
    pub(super) current: Option<String>,
    pub(super) scenes: Vec<SceneReport>,
}

#[derive(Serialize)]
pub(super) struct SceneReport {
    pub(super) id: String,
    pub(super) events: Vec<Event>,
    /// The host first.
    pub(super) players: Vec<Person>,
    /// Those who stand in the scene unseen by it.
    pub(super) absent: Vec<Absentee>,
    /// How many players and absentees there are, where the lists name only the first.
    #[serde(skip)]
    pub(super) counts: (usize, usize),
    pub(super) hex: String,
}

#[derive(Serialize)]
pub(super) struct Person {
    pub(super) address: Address,
    pub(super) name: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Event {
    #[serde(rename = "type")]
    pub(super) kind: &'static str,
    #[serde(flatten)]
    pub(super) person: Person,
}

#[derive(Serialize)]
pub(super) struct Absentee {
    #[serde(flatten)]
    pub(super) person: Person,
    pub(super) reason: String,
}

impl Person {
    pub(super) fn label(&self) -> String {
        self.name.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| self.address.short())
    }
}

impl StepReport {
    pub(super) fn hex(&self, id: &str) -> &str {
        self.scenes.iter().find(|scene| scene.id == id).map_or("", |scene| &scene.hex)
    }
}

impl fmt::Display for StepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, Escaped(&self.action))?;
        let title = |scene: &SceneReport| {
            let mark = if self.current.as_ref() == Some(&scene.id) { " (current)" } else { "" };
            format!("{}{mark}", Escaped(&scene.id))
        };
        let width = self.scenes.iter().map(|scene| title(scene).chars().count()).max().unwrap_or(0);
        for scene in &self.scenes {
            let players = listed(scene.players.iter().map(Person::label), scene.counts.0);
            let players = if players.is_empty() { "nobody".into() } else { players.join(", ") };
            write!(f, "\n    {:width$}  sees {}", title(scene), Escaped(&players))?;
            let events = scene
                .events
                .iter()
                .map(|Event { kind, person }| format!("{kind}: {}", person.label()));
            let absent = scene.absent.iter().map(|Absentee { person, reason }| {
                format!("unseen: {}, because {reason}", person.label())
            });
            for remark in
                listed(events, scene.events.len()).into_iter().chain(listed(absent, scene.counts.1))
            {
                write!(f, "\n    {:width$}  {}", "", Escaped(&remark))?;
            }
        }
        Ok(())
    }
}

fn listed(items: impl Iterator<Item = String>, count: usize) -> Vec<String> {
    let rest = count.saturating_sub(MOST_LISTED);
    items.take(MOST_LISTED).chain((rest > 0).then(|| format!("and {rest} more"))).collect()
}
