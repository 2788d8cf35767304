//! Makes decoded audio shorter or longer by one period of its pitch, which the ear does not notice.

use super::codec::{FRAME, MIN_FRAME};

/// The period of a voice at 100 Hz, and the most that one splice adds or takes.
pub(super) const MAX_PERIOD: usize = FRAME / 2;

/// The lag at which the start of `samples` repeats best, and how alike the two are, up to 1.
pub(super) fn period(samples: &[f32]) -> Option<(usize, f32)> {
    let likeness = |lag: usize| {
        let (mut both, mut first, mut second) = (0.0, 0.0, 0.0);
        for (a, b) in samples[..lag].iter().zip(&samples[lag..]).step_by(4) {
            (both, first, second) = (both + a * b, first + a * a, second + b * b);
        }
        (lag, 2.0 * both / (first + second + f32::MIN_POSITIVE))
    };
    let lags = (MIN_FRAME..=MAX_PERIOD.min(samples.len() / 2)).step_by(2);
    lags.map(likeness).max_by(|a, b| a.1.total_cmp(&b.1))
}

/// Fades the first period into the second, so that one is left of the two.
pub(super) fn shorten(samples: &mut Vec<f32>, period: usize) {
    for at in 0..period {
        samples[period + at] = blend(samples[at], samples[period + at], at, period);
    }
    samples.drain(..period);
}

/// Fades the second period into the first, and plays the second again. `samples` has room for it.
pub(super) fn lengthen(samples: &mut Vec<f32>, period: usize) {
    let length = samples.len();
    samples.resize(length + period, 0.0);
    samples.copy_within(period..length, 2 * period);
    for at in 0..period {
        samples[period + at] = blend(samples[period + at], samples[at], at, period);
    }
}

fn blend(from: f32, to: f32, step: usize, steps: usize) -> f32 {
    from + (to - from) * step as f32 / steps as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(length: usize) -> Vec<f32> {
        (0..length).map(|at| (at as f32 * std::f32::consts::TAU / 300.0).sin()).collect()
    }

    #[test]
    fn a_note_stays_the_same_note() {
        let (period, likeness) = period(&note(FRAME)).expect("a whole frame");
        assert!(period == 300 && likeness > 0.99, "{period} {likeness}");
        for (splice, length) in [(shorten as fn(&mut _, _), 660), (lengthen, 1260)] {
            let mut spliced = note(FRAME);
            splice(&mut spliced, period);
            assert_eq!(spliced.len(), length);
            assert!(spliced.iter().zip(note(length)).all(|(got, want)| (got - want).abs() < 1e-3));
        }
    }
}
