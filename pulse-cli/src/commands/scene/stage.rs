//! Playing a script's steps on the real visibility machine.

use std::collections::{BTreeMap, BTreeSet};

use pulse_core::Address;
use pulse_core::profile::Profile;
use pulse_core::scene::{Presence, SceneEvent, Scenes};

use super::report::{Absentee, Event, MOST_LISTED, Person, SceneReport, StepReport};
use super::script::{Action, Step, Update};

/// What the script has said of someone so far.
struct Actor {
    profile: Profile,
    is_named: bool,
    position: Option<[f32; 3]>,
    yaw: f32,
}

#[derive(Default)]
pub(super) struct Stage {
    scenes: Scenes,
    /// In the order they started.
    running: Vec<String>,
    host: Option<Address>,
    actors: BTreeMap<Address, Actor>,
    /// Who stands in each scene unseen by it. A step then costs what it changes, not the whole cast.
    unseen: BTreeMap<String, BTreeSet<Address>>,
    /// How many people of each list a report names.
    most_listed: usize,
}

impl Stage {
    pub(super) fn new(lists_everyone: bool) -> Self {
        Self {
            most_listed: if lists_everyone { usize::MAX } else { MOST_LISTED },
            ..Self::default()
        }
    }

    pub(super) fn play(&mut self, number: usize, step: &Step) -> StepReport {
        let host_before = self.host;
        let action = self.perform(&step.action);
        let events: Vec<_> = std::iter::from_fn(|| self.scenes.poll_event()).collect();
        self.update_unseen(&step.action, &events, self.host != host_before);
        let scenes = (self.running.clone().into_iter())
            .map(|id| self.report_on(id, &events, step.hold))
            .collect();
        if let Action::Gone(address) = step.action {
            self.actors.remove(&address);
        }
        let current = self.scenes.current().map(|scene| scene.id.to_owned());
        StepReport { step: number, line: step.line, action, current, scenes }
    }

    fn update_unseen(&mut self, action: &Action, events: &[SceneEvent], is_new_host: bool) {
        let mut affects_all = is_new_host || matches!(action, Action::Start(..) | Action::Stop(_));
        let mut affected = Vec::new();
        if let Action::Player(address, _) | Action::Gone(address) = action {
            affected.push(*address);
        }
        for event in events {
            match event {
                SceneEvent::Entered { address, .. } => affected.push(*address),
                SceneEvent::CurrentChanged { .. } => affects_all = true,
                _ => {}
            }
        }
        if affects_all {
            self.unseen = self.running.iter().map(|id| (id.clone(), BTreeSet::new())).collect();
            affected = self.actors.keys().copied().collect();
        }
        for (id, unseen) in &mut self.unseen {
            for &address in &affected {
                match self.scenes.presence(id, address) {
                    Presence::NotCurrent | Presence::NoProfile | Presence::Waiting => {
                        unseen.insert(address)
                    }
                    _ => unseen.remove(&address),
                };
            }
        }
    }

    /// Returns what happened, in words.
    fn perform(&mut self, action: &Action) -> String {
        match action {
            Action::Host(address, update) => {
                self.host = Some(*address);
                format!("host {}", self.update(*address, update))
            }
            Action::Player(address, update) => self.update(*address, update),
            Action::Gone(address) => {
                self.scenes.handle_gone(*address);
                format!("{} disconnects", self.person(*address).label())
            }
            Action::Start(id, scope) => {
                self.scenes.start(id, scope.clone());
                if self.running.contains(id) {
                    return format!("scene {id} reloads");
                }
                self.running.push(id.clone());
                format!("scene {id} starts")
            }
            Action::Stop(id) => {
                self.scenes.stop(id);
                self.running.retain(|running| running != id);
                format!("scene {id} stops")
            }
            Action::Room(id, is_connected) => {
                self.scenes.handle_scene_room(id, *is_connected);
                format!("the room of {id} {}", if *is_connected { "connects" } else { "drops" })
            }
        }
    }

    fn update(&mut self, address: Address, update: &Update) -> String {
        let is_host = self.host == Some(address);
        let actor = self.actors.entry(address).or_insert_with(|| Actor {
            profile: Profile::new(""),
            is_named: false,
            position: None,
            yaw: 0.0,
        });
        let mut profile = actor.profile.clone();
        profile.name = update.name.clone().unwrap_or(profile.name);
        profile.wearables = update.wearables.clone().unwrap_or(profile.wearables);
        profile.is_guest = update.guest.unwrap_or(profile.is_guest);
        // That a newcomer has a profile goes without saying.
        let is_news = profile != actor.profile && (actor.is_named || update.at.is_none());
        let news = [
            is_news.then(|| "has a new profile".to_owned()),
            update.at.map(|[x, y, z]| format!("is at {x}, {y}, {z}")),
            update.yaw.map(|yaw| format!("faces {yaw}°")),
            update.emote.as_ref().map(|emote| format!("plays {emote}")),
        ];
        let news: Vec<_> = news.into_iter().flatten().collect();
        actor.profile = profile;
        actor.is_named |= update.name.is_some();
        actor.position = update.at.or(actor.position);
        actor.yaw = update.yaw.unwrap_or(actor.yaw);

        if is_host {
            self.scenes.handle_host(address, &actor.profile);
            actor.position.into_iter().for_each(|at| self.scenes.handle_host_move(at));
        } else {
            // The move first, or a player who is named as they leave would enter for no time.
            actor
                .position
                .into_iter()
                .for_each(|at| self.scenes.handle_move(address, at, actor.yaw));
            if actor.is_named {
                self.scenes.handle_profile(address, &actor.profile);
            }
        }
        if let Some(emote) = &update.emote {
            self.scenes.handle_emote(address, emote, false);
        }
        let news = if news.is_empty() { "does nothing new".into() } else { news.join(" and ") };
        format!("{} {news}", self.person(address).label())
    }

    fn report_on(&mut self, id: String, events: &[SceneEvent], hold: bool) -> SceneReport {
        let mut batch = Vec::new();
        if !hold {
            self.scenes.poll_batch(&id, &mut batch);
        }
        let events = events.iter().filter_map(|event| {
            let (kind, scene, address) = match event {
                SceneEvent::Entered { scene, address, .. } => ("enter", scene, address),
                SceneEvent::Left { scene, address, .. } => ("leave", scene, address),
                SceneEvent::Overflow { scene, address, .. } => ("overflow", scene, address),
                _ => return None,
            };
            (*scene == id).then(|| Event { kind, person: self.person(*address) })
        });
        let present = self.host.into_iter().chain(self.scenes.players(&id).map(|seen| seen.0));
        let unseen = &self.unseen[&id];
        let absent = unseen.iter().take(self.most_listed).map(|&address| Absentee {
            person: self.person(address),
            reason: self.scenes.presence(&id, address).to_string(),
        });
        let present: Vec<_> = present.collect();
        let players = present.iter().take(self.most_listed).map(|&address| self.person(address));
        SceneReport {
            events: events.collect(),
            players: players.collect(),
            absent: absent.collect(),
            counts: (present.len(), unseen.len()),
            hex: hex::encode(batch),
            id,
        }
    }

    fn person(&self, address: Address) -> Person {
        let actor = self.actors.get(&address).filter(|actor| actor.is_named);
        Person { address, name: actor.map(|actor| actor.profile.name.clone()) }
    }
}
