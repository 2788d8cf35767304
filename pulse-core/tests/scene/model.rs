//! After any steps, what each scene has built from our bytes is what the rule says it should see.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::profile::Profile;
use pulse_core::scene::components::{
    AvatarBase, AvatarEmoteCommand, AvatarEquippedData, Component, PlayerIdentityData, Transform,
};
use pulse_core::scene::crdt::{Entity, Message, State, decode};
use pulse_core::scene::{Scenes, Scope};
use pulse_core::{Address, Parcel};

use crate::world::{HOST, batch, player};

/// The x range of each scene's parcels; the last scene is global.
const SPANS: [Option<(i32, i32)>; 4] = [Some((-2, -1)), Some((0, 0)), Some((2, 2)), None];

#[derive(Clone, Debug)]
enum Step {
    HostMove(i32),
    Move(u32, i32),
    Name(u32, u8),
    Emote(u32),
    Gone(u32),
    Start(usize),
    Stop(usize),
    LeaveRealm,
    Tick(usize),
}

fn step() -> impl Strategy<Value = Step> {
    let (x, who, scene) = (-40..56, 0..8u32, 0..SPANS.len());
    prop_oneof![
        8 => x.clone().prop_map(Step::HostMove),
        30 => (who.clone(), x).prop_map(|(who, x)| Step::Move(who, x)),
        12 => (who.clone(), 0..3u8).prop_map(|(who, name)| Step::Name(who, name)),
        8 => who.clone().prop_map(Step::Emote),
        4 => who.prop_map(Step::Gone),
        3 => scene.clone().prop_map(Step::Start),
        1 => scene.clone().prop_map(Step::Stop),
        1 => Just(Step::LeaveRealm),
        20 => scene.prop_map(Step::Tick),
    ]
}

#[derive(Default)]
struct Model {
    scenes: Scenes,
    host_x: Option<i32>,
    players: BTreeMap<Address, (Option<i32>, Option<String>)>,
    built: BTreeMap<usize, State>,
}

impl Model {
    fn apply(&mut self, step: &Step) {
        match *step {
            Step::HostMove(x) => {
                self.host_x = Some(x);
                self.scenes.handle_host_move([x as f32, 0.0, 8.0]);
            }
            Step::Move(who, x) => {
                self.players.entry(player(who)).or_default().0 = Some(x);
                self.scenes.handle_move(player(who), [x as f32, 0.0, 8.0], 0.0);
            }
            Step::Name(who, name) => {
                self.players.entry(player(who)).or_default().1 = Some(name.to_string());
                self.scenes.handle_profile(player(who), &Profile::new(name.to_string()));
            }
            Step::Emote(who) => {
                self.scenes.handle_emote(player(who), &player(who).to_string(), false)
            }
            Step::Gone(who) => {
                self.players.remove(&player(who));
                self.scenes.handle_gone(player(who));
            }
            Step::Start(scene) => {
                let scope = SPANS[scene].map_or(Scope::global(), |(west, east)| {
                    Scope::parcels(Parcel::new(west, 0), (west..=east).map(|x| Parcel::new(x, 0)))
                });
                self.built.insert(scene, State::default());
                self.scenes.start(scene.to_string(), scope);
            }
            Step::Stop(scene) => {
                assert_eq!(
                    self.scenes.stop(&scene.to_string()),
                    self.built.remove(&scene).is_some()
                );
            }
            Step::LeaveRealm => {
                (self.host_x, self.players) = (None, BTreeMap::new());
                self.scenes.handle_realm_left();
            }
            Step::Tick(scene) => self.tick(scene),
        }
    }

    fn tick(&mut self, scene: usize) {
        let batch = batch(&mut self.scenes, &scene.to_string());
        let Some(state) = self.built.get_mut(&scene) else { return assert!(batch.is_empty()) };
        assert!(!decode(&batch).any(|message| matches!(message, Ok(Message::DeleteEntity { .. }))));
        state.apply(&batch).expect("the batch is valid");

        let span = SPANS[scene];
        let holds =
            |x: i32| span.is_none_or(|(west, east)| (west..=east).contains(&x.div_euclid(16)));
        let is_watching = span.is_none() || self.host_x.is_some_and(holds);
        let origin = span.map_or(0, |(west, _)| 16 * west);
        let mut expected = vec![(HOST.to_string(), "Host".to_owned(), None)];
        expected.extend(self.players.iter().filter_map(|(address, (x, name))| {
            let x = x.filter(|&x| is_watching && holds(x))?;
            Some((address.to_string(), name.clone()?, Some((x - origin) as f32)))
        }));

        let entities: Vec<_> = state.holders(PlayerIdentityData::ID).collect();
        let mut seen = Vec::new();
        for &entity in &entities {
            assert!(entity == Entity::HOST || (32..=255).contains(&entity.number()));
            let address =
                state.component::<PlayerIdentityData>(entity).expect("it is held").address;
            for emote in state.values(entity, AvatarEmoteCommand::ID) {
                let performer = AvatarEmoteCommand::decode(emote).map(|emote| emote.emote_urn);
                assert_eq!(performer.as_ref(), Ok(&address), "an emote was inherited");
            }
            let name = state.component::<AvatarBase>(entity).expect("a player has a base").name;
            seen.push((address, name, state.component(entity).map(|at: Transform| at.position[0])));
        }
        seen.sort_by(|a, b| a.0.cmp(&b.0));
        assert_eq!(seen, expected);
        assert!(state.holders(AvatarBase::ID).eq(entities.iter().copied()));
        assert!(state.holders(AvatarEquippedData::ID).eq(entities.iter().copied()));
        assert!(state.holders(Transform::ID).eq(entities[1..].iter().copied()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_scene_holds_exactly_the_players_it_may_see(steps in prop::collection::vec(step(), 0..300)) {
        let mut model = Model::default();
        model.scenes.handle_host(HOST, &Profile::new("Host"));
        let (starts, ticks) = ((0..SPANS.len()).map(Step::Start), (0..SPANS.len()).map(Step::Tick));
        starts.chain(steps).chain(ticks).for_each(|step| model.apply(&step));
    }
}
