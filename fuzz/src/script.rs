//! Reads one input as a sequence of timed messages.

use std::time::Duration;

/// Steps are separated rather than counted, so that a mutation that inserts bytes harms only one.
const SEPARATOR: [u8; 4] = *b"\xf5\xf6\xf7\xf8";

/// One message, and when and how it arrives.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// What to do with the bytes. Each target gives it a meaning.
    pub action: u8,
    /// The time since the step before.
    pub pause: Duration,
    /// The message.
    pub bytes: &'a [u8],
}

/// The steps in `input`. Most pauses are a few frames; the longest is 17 minutes.
pub fn steps(mut input: &[u8]) -> impl Iterator<Item = Step<'_>> {
    std::iter::from_fn(move || {
        let ([action, pause], rest) = input.split_first_chunk()?;
        let end = rest.windows(SEPARATOR.len()).position(|window| window == SEPARATOR);
        let (bytes, after) = rest.split_at(end.unwrap_or(rest.len()));
        input = after.strip_prefix(&SEPARATOR).unwrap_or(after);
        let millis = pause.checked_sub(243).map_or(u64::from(*pause), |power| 256 << power);
        Some(Step { action: *action, pause: Duration::from_millis(millis), bytes })
    })
}

/// The input that plays these actions and messages, 40 ms apart.
pub fn write<B: AsRef<[u8]>>(steps: impl IntoIterator<Item = (u8, B)>) -> Vec<u8> {
    let step = |(action, bytes): (u8, B)| [&[action, 40], bytes.as_ref(), &SEPARATOR].concat();
    steps.into_iter().flat_map(step).collect()
}
