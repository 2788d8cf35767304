//! Remote avatars on a virtual clock.

mod recorded;
mod relay;
mod rules;
mod smoothness;

use std::time::Duration;

use pulse_core::Instant;

fn at(millis: u32) -> Instant {
    Instant::from_start(Duration::from_millis(millis.into()))
}

fn distance(a: [f32; 3], b: [f32; 3]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt()
}
