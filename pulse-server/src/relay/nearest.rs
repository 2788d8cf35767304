//! Finding the nearest avatars of a crowd without looking at all of it: a k-d tree in a slice.

use std::collections::BinaryHeap;

use super::Slot;
use super::space::distance_squared;

/// This few are not worth dividing.
const LEAF: usize = 24;

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) ground: [f32; 2],
    pub(super) slot: Slot,
}

/// Puts the median in the middle, and so on in each half, by x and z in turn.
pub(super) fn arrange(points: &mut [Point]) {
    fn divide(points: &mut [Point], axis: usize) {
        if points.len() > LEAF {
            let by_axis = |a: &Point, b: &Point| a.ground[axis].total_cmp(&b.ground[axis]);
            let (below, _, above) = points.select_nth_unstable_by(points.len() / 2, by_axis);
            divide(below, axis ^ 1);
            divide(above, axis ^ 1);
        }
    }
    divide(points, 0);
}

/// A search's working memory.
#[derive(Debug, Default)]
pub(super) struct Search {
    centre: [f32; 2],
    count: usize,
    /// The squared distance that a point must beat.
    limit: f32,
    /// The bits of the squared distance, which order as it does, above the slot.
    found: BinaryHeap<u64>,
}

impl Search {
    /// Up to `count` points of the arranged `trees` that are within `range`, in no order.
    pub(super) fn run<'a>(
        &mut self,
        trees: impl Iterator<Item = &'a [Point]>,
        centre: [f32; 2],
        range: f32,
        count: usize,
    ) -> impl Iterator<Item = Slot> {
        (self.centre, self.count, self.limit) = (centre, count, range * range);
        self.found.clear();
        trees.for_each(|points| self.descend(points, 0));
        self.found.iter().map(|&key| key as Slot)
    }

    fn descend(&mut self, points: &[Point], axis: usize) {
        if points.len() <= LEAF {
            return points.iter().for_each(|point| self.consider(point));
        }
        let middle = points.len() / 2;
        let (below, above) = (&points[..middle], &points[middle + 1..]);
        let offset = self.centre[axis] - points[middle].ground[axis];
        let (near, far) = if offset < 0.0 { (below, above) } else { (above, below) };
        self.descend(near, axis ^ 1);
        if offset * offset < self.limit {
            self.consider(&points[middle]);
            self.descend(far, axis ^ 1);
        }
    }

    #[inline]
    fn consider(&mut self, point: &Point) {
        let squared = distance_squared(self.centre, point.ground);
        if squared >= self.limit {
            return;
        }
        let key = u64::from(squared.to_bits()) << 32 | u64::from(point.slot);
        if self.found.len() < self.count {
            self.found.push(key);
        } else if let Some(mut farthest) = self.found.peek_mut() {
            *farthest = key;
        }
        if let Some(farthest) = self.found.peek().filter(|_| self.found.len() == self.count) {
            self.limit = f32::from_bits((farthest >> 32) as u32);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..ProptestConfig::default()
        })]

        #[test]
        fn a_search_finds_what_sorting_would(
            grounds in prop::collection::vec([0..40_u8, 0..40_u8], 0..400),
            centre in [0.0..40_f32, 0.0..40_f32],
            count in 1..50_usize,
        ) {
            let ground = |slot: Slot| grounds[usize::from(slot)].map(f32::from);
            let slots = 0..grounds.len() as Slot;
            let mut points: Vec<_> = slots.clone().map(|slot| Point { ground: ground(slot), slot }).collect();
            let (first, second) = points.split_at_mut(grounds.len() / 3);
            arrange(first);
            arrange(second);
            let sorted = |slots: &mut dyn Iterator<Item = Slot>| {
                let mut all: Vec<_> = slots.map(|slot| distance_squared(centre, ground(slot))).collect();
                all.sort_by(f32::total_cmp);
                all
            };
            let mut expected = sorted(&mut slots.clone());
            expected.retain(|&squared| squared < 15.0 * 15.0);
            expected.truncate(count);
            let mut search = Search::default();
            let mut found = search.run([&*first, second].into_iter(), centre, 15.0, count);
            prop_assert_eq!(sorted(&mut found), expected);
        }
    }
}
