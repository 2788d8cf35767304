//! What scenes should see of a script, worked out naively and without the product's code.

use std::collections::BTreeMap;

use serde_json::{Value, json};

const CAPACITY: usize = 224;

/// Sorted addresses.
#[derive(Debug, PartialEq)]
pub(super) struct Tick {
    pub(super) leaves: Vec<String>,
    pub(super) enters: Vec<String>,
    pub(super) players: Vec<String>,
}

#[derive(Default)]
struct Person {
    address: String,
    is_named: bool,
    parcel: Option<Value>,
}

/// An address, and the step at which this visit began.
type Visit = (String, usize);

struct Scene {
    /// `None` for a global scene.
    parcels: Option<Vec<Value>>,
    /// Everyone who qualifies, in order of arrival.
    queue: Vec<Visit>,
    at_last_tick: Vec<Visit>,
}

#[derive(Default)]
pub(super) struct Model {
    step: usize,
    host: Option<Person>,
    players: Vec<Person>,
    scenes: BTreeMap<String, Scene>,
}

impl Model {
    /// The scripts' scenes never overlap, so the current one is any that holds the host.
    pub(super) fn apply(&mut self, step: &Value) {
        self.step += 1;
        let update = |person: &mut Person, address: &str| {
            let parcel = |axis: usize| Some((step["at"][axis].as_f64()? / 16.0).floor() as i64);
            person.address = address.to_owned();
            person.is_named |= step["name"].is_string();
            person.parcel = parcel(0).zip(parcel(2)).map(|at| json!(at)).or(person.parcel.take());
        };
        if let Some(address) = step["host"].as_str() {
            update(self.host.get_or_insert_default(), address);
        } else if let Some(address) = step["player"].as_str() {
            let known = self.players.iter().position(|player| player.address == address);
            let index = known.unwrap_or(self.players.len());
            self.players.resize_with(self.players.len().max(index + 1), Person::default);
            update(&mut self.players[index], address);
        } else if let Some(id) = step["start"].as_str() {
            let parcels = step["parcels"].as_array().cloned();
            self.scenes.insert(id.into(), Scene { parcels, queue: vec![], at_last_tick: vec![] });
        }
        self.players.retain(|player| step["gone"] != player.address);
        self.scenes.retain(|id, _| step["stop"] != *id);

        for Scene { parcels, queue, .. } in self.scenes.values_mut() {
            let holds = |person: &Person| {
                let is_on = |parcel| parcels.as_ref().is_none_or(|all| all.contains(parcel));
                person.parcel.as_ref().is_some_and(is_on)
            };
            let is_watching = parcels.is_none() || self.host.as_ref().is_some_and(holds);
            let qualified: Vec<_> = (self.players.iter())
                .filter(|player| is_watching && player.is_named && holds(player))
                .map(|player| &player.address)
                .collect();
            queue.retain(|(address, _)| qualified.contains(&address));
            for address in qualified {
                if queue.iter().all(|(queued, _)| queued != address) {
                    queue.push((address.clone(), self.step));
                }
            }
        }
    }

    pub(super) fn tick(&mut self) -> Vec<(String, Tick)> {
        let without = |visits: &[Visit], others: &[Visit]| {
            let rest = visits.iter().filter(|visit| !others.contains(visit));
            let mut addresses: Vec<_> = rest.map(|(address, _)| address.clone()).collect();
            addresses.sort();
            addresses
        };
        let tick = |(id, scene): (&String, &mut Scene)| {
            let host = self.host.iter().map(|host| (host.address.clone(), 0));
            let now: Vec<_> = host.chain(scene.queue.iter().take(CAPACITY).cloned()).collect();
            let before = std::mem::replace(&mut scene.at_last_tick, now.clone());
            let (leaves, enters) = (without(&before, &now), without(&now, &before));
            (id.clone(), Tick { leaves, enters, players: without(&now, &[]) })
        };
        self.scenes.iter_mut().map(tick).collect()
    }
}
