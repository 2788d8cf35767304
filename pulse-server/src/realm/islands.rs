//! Groups players into islands by their distance on the ground.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use pulse_core::Address;

/// The gap between the two distances keeps a player on the edge from changing rooms at each step.
#[derive(Clone, Copy, Debug)]
pub(super) struct IslandRules {
    pub(super) merge: f32,
    pub(super) split: f32,
    pub(super) capacity: usize,
}

impl Default for IslandRules {
    fn default() -> Self {
        Self { merge: 64.0, split: 80.0, capacity: 100 }
    }
}

/// A player changes islands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Move {
    pub(super) player: Address,
    pub(super) from: Option<u64>,
    pub(super) to: u64,
}

#[derive(Debug)]
pub(super) struct Islands {
    rules: IslandRules,
    players: BTreeMap<Address, Player>,
    last_id: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Player {
    x: f32,
    z: f32,
    island: Option<u64>,
}

impl Islands {
    pub(super) fn new(rules: IslandRules) -> Self {
        Self { rules, players: BTreeMap::new(), last_id: 0 }
    }

    /// Notes a finite position, and says whether the player has yet to get an island.
    pub(super) fn place(&mut self, address: Address, x: f32, z: f32) -> bool {
        let player = self.players.entry(address).or_default();
        (player.x, player.z) = (x, z);
        player.island.is_none()
    }

    pub(super) fn remove(&mut self, address: Address) {
        self.players.remove(&address);
    }

    /// Splits and merges. The larger part keeps an island's id, so the fewest players change rooms.
    pub(super) fn regroup(&mut self) -> Vec<Move> {
        let mut players: Vec<_> = self.players.iter_mut().collect();
        players.sort_by(|(_, a), (_, b)| a.x.total_cmp(&b.x));
        let mut groups = group(&players.iter().map(|(_, p)| **p).collect::<Vec<_>>(), self.rules);
        groups.sort_by_key(|members| Reverse(members.len()));

        let mut taken = BTreeSet::new();
        let mut moves = Vec::new();
        for members in groups {
            let mut votes = BTreeMap::<u64, usize>::new();
            for island in members.iter().filter_map(|&member| players[member].1.island) {
                *votes.entry(island).or_default() += 1;
            }
            let free = votes.into_iter().filter(|(island, _)| !taken.contains(island));
            let to = match free.min_by_key(|&(island, count)| (Reverse(count), island)) {
                Some((island, _)) => island,
                None => {
                    self.last_id += 1;
                    self.last_id
                }
            };
            taken.insert(to);
            for member in members {
                let (address, player) = &mut players[member];
                let from = player.island.replace(to);
                if from != Some(to) {
                    moves.push(Move { player: **address, from, to });
                }
            }
        }
        moves
    }
}

/// The indices of the players who belong together. `players` is sorted by x.
fn group(players: &[Player], rules: IslandRules) -> Vec<Vec<usize>> {
    let mut group_of: Vec<usize> = (0..players.len()).collect();
    let mut groups: Vec<Vec<usize>> = group_of.iter().map(|&player| vec![player]).collect();
    // Islands are held together first, so that newcomers cannot crowd anyone out of a full one.
    for (reach, only_islanders) in [(rules.split, true), (rules.merge, false)] {
        for (a, here) in players.iter().enumerate() {
            let east = players.iter().enumerate().skip(a + 1);
            for (b, there) in east.take_while(|(_, there)| there.x - here.x <= reach) {
                let (mut into, mut from) = (group_of[a], group_of[b]);
                if into == from
                    || (only_islanders && (here.island.is_none() || here.island != there.island))
                    || groups[into].len() + groups[from].len() > rules.capacity
                    || (there.x - here.x).hypot(there.z - here.z) > reach
                {
                    continue;
                }
                if groups[into].len() < groups[from].len() {
                    (into, from) = (from, into);
                }
                for member in std::mem::take(&mut groups[from]) {
                    group_of[member] = into;
                    groups[into].push(member);
                }
            }
        }
    }
    groups.retain(|members| !members.is_empty());
    groups
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn player(number: u8) -> Address {
        Address::from_bytes([number; 20])
    }

    /// Who moved where, after the given players step to their places on the x axis.
    fn step(islands: &mut Islands, places: &[(u8, f32)]) -> Vec<(u8, u64)> {
        for &(number, x) in places {
            islands.place(player(number), x, 0.0);
        }
        islands.regroup().iter().map(|moved| (moved.player.as_bytes()[0], moved.to)).collect()
    }

    #[test]
    fn islands_merge_within_64_metres_and_split_only_beyond_80() {
        let mut islands = Islands::new(IslandRules::default());
        assert_eq!(step(&mut islands, &[(1, 0.0), (2, 65.0)]), [(1, 1), (2, 2)]);
        assert_eq!(step(&mut islands, &[(2, 64.0)]), [(2, 1)]);
        assert_eq!(step(&mut islands, &[(2, 80.0)]), []);
        assert_eq!(step(&mut islands, &[(2, 81.0)]), [(2, 3)]);
        assert_eq!(step(&mut islands, &[(2, 70.0)]), []);
    }

    #[test]
    fn the_larger_part_stays_put() {
        let mut islands = Islands::new(IslandRules::default());
        step(&mut islands, &[(1, 0.0)]);
        assert_eq!(step(&mut islands, &[(2, 500.0), (3, 501.0)]), [(2, 2), (3, 2)]);
        assert_eq!(step(&mut islands, &[(1, 450.0)]), [(1, 2)]);
        assert_eq!(step(&mut islands, &[(1, 0.0)]), [(1, 3)]);
    }

    #[test]
    fn a_chain_splits_when_its_middle_leaves() {
        let mut islands = Islands::new(IslandRules::default());
        assert_eq!(
            step(&mut islands, &[(1, 0.0), (2, 60.0), (3, 120.0)]),
            [(1, 1), (2, 1), (3, 1)]
        );
        islands.remove(player(2));
        assert_eq!(step(&mut islands, &[]), [(3, 2)]);
    }

    #[test]
    fn a_newcomer_displaces_nobody_from_a_full_island() {
        let mut islands = Islands::new(IslandRules { capacity: 2, ..IslandRules::default() });
        step(&mut islands, &[(1, 5.0), (2, 6.0)]);
        assert_eq!(step(&mut islands, &[(3, 4.0)]), [(3, 2)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3), failure_persistence: None, cases: 64, ..Default::default()
        })]

        #[test]
        fn neighbours_share_an_island_unless_it_would_overflow_and_stillness_moves_nobody(
            rounds in prop::collection::vec(
                prop::collection::vec((0..24u8, -200.0..200.0f32, -200.0..200.0f32), 0..24), 1..6),
        ) {
            let mut islands = Islands::new(IslandRules { capacity: 6, ..IslandRules::default() });
            for round in rounds {
                for (number, x, z) in round {
                    islands.place(player(number), x, z);
                }
                islands.regroup();
                let all: Vec<_> = islands.players.values().copied().collect();
                let size = |of: &Player| all.iter().filter(|p| p.island == of.island).count();
                for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
                    prop_assert!(a.island.is_some() && size(a) <= 6);
                    let is_near = (a.x - b.x).hypot(a.z - b.z) <= 64.0;
                    prop_assert!(!is_near || a.island == b.island || size(a) + size(b) > 6);
                }
                prop_assert_eq!(islands.regroup(), []);
            }
        }
    }
}
