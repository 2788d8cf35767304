//! The jitter buffer: delay, drift, loss and stalls.

use pulse_core::Rng;

use super::*;

/// Plays a clip over a link that says when each packet arrives, if it does. `sender_ms` is the
/// length of the sender's millisecond. Returns the delay of each mark, and the level of each 10 ms.
fn call(
    clip: &Clip,
    seconds: usize,
    sender_ms: f64,
    mut link: impl FnMut(usize, f64) -> Option<f64>,
) -> (Vec<f64>, Vec<f32>) {
    let (rig, ada) = (Rig::with(&[player(1)]), player(1));
    let sent = (0..seconds * 51).map(|index| (index, (index + 1) as f64 * 20.0 * sender_ms));
    let mut arrivals: Vec<_> = sent.filter_map(|(i, at)| Some((link(i, at)?, i))).collect();
    arrivals.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut arrivals = arrivals.into_iter().peekable();

    let (mut output, mut samples) = (rig.output(&ada), [0.0; 10 * MS]);
    let (mut delays, mut levels, mut last_mark) = (Vec::new(), Vec::new(), f64::MIN);
    for ms in (0..seconds * 1000).step_by(10) {
        while let Some((_, index)) = arrivals.next_if(|arrival| arrival.0 <= ms as f64) {
            rig.send(ms, &ada, clip, index);
        }
        output.pull_at(rig.at(ms), &mut samples);
        levels.push(level(&samples[..5 * MS]));
        if let Some(at) = samples.iter().step_by(MS / 2).position(|sample| sample.abs() > 0.3) {
            let heard = ms as f64 + at as f64 / 2.0;
            if heard - std::mem::replace(&mut last_mark, heard) > 200.0 {
                delays.push((heard - 500.0 * sender_ms).rem_euclid(1000.0 * sender_ms));
            }
        }
    }
    (delays, levels)
}

fn range(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::MAX, f64::MIN), |(low, high), &v| (low.min(v), high.max(v)))
}

fn dropouts(levels: &[f32]) -> usize {
    levels[20..].iter().filter(|&&level| level < -40.0).count()
}

#[test]
fn a_clean_link_has_a_short_and_steady_delay() {
    for clip in [&HUM, &BEEP] {
        let (delays, _) = call(clip, 8, 1.0, |_, sent| Some(sent + 1.0));
        let (least, most) = range(&delays);
        assert!(delays.len() == 8 && most < 50.0 && most - least < 3.0, "{delays:?}");
    }
}

#[test]
fn what_comes_along_with_the_first_packet_is_not_taken_for_jitter() {
    let (delays, _) =
        call(&BEEP, 2, 1.0, |index, sent| Some(if index < 29 { 580.0 } else { sent }));
    assert!(delays[delays.len() - 1] < 50.0, "{delays:?}");
}

/// Uncorrected, the delay would move by 600 ms.
#[test]
fn ten_minutes_with_clocks_a_thousandth_apart_add_no_delay() {
    for (clip, sender_ms) in [(&HUM, 0.999), (&HUM, 1.001), (&BEEP, 0.999), (&BEEP, 1.001)] {
        let (delays, levels) = call(clip, 600, sender_ms, |_, sent| Some(sent + 1.0));
        let (first, last) = (range(&delays[..60]), range(&delays[delays.len() - 60..]));
        println!(
            "Drift, sender at {sender_ms}: {first:.0?} ms in minute 1, {last:.0?} ms in minute 10"
        );
        assert!(delays.len().abs_diff(600) <= 1, "{} marks", delays.len());
        assert!(range(&delays).1 < 100.0 && last.1 < first.1 + 3.0, "{first:?} {last:?}");
        assert!(!std::ptr::eq(clip, &HUM) || dropouts(&levels) == 0);
    }
}

#[test]
fn jitter_is_waited_for_and_the_delay_comes_back_down() {
    let mut rng = Rng::new(1);
    let (delays, levels) = call(&HUM, 22, 1.0, |_, sent| {
        Some(sent + if sent < 12_000.0 { (rng.next_u64() % 120) as f64 } else { 0.0 })
    });
    assert_eq!(dropouts(&levels[200..]), 0);
    let (least, most) = range(&delays[3..12]);
    assert!(least > 140.0 && most < 200.0 && delays[21] < 80.0, "{delays:?}");
}

#[test]
fn a_lost_packet_is_rebuilt_from_the_next() {
    // The first packet of each mark, which concealment could not guess. The first loss finds the
    // buffer too short to wait for the next packet, and lengthens it.
    let (whole, _) = call(&HUM, 4, 1.0, |_, sent| Some(sent));
    let (lossy, _) = call(&HUM, 4, 1.0, |index, sent| (index % 25 != 0).then_some(sent));
    let (waiting, _) = call(&HUM, 4, 1.0, |index, sent| (index % 25 != 10).then_some(sent));
    assert!(lossy[0] > 80.0 && (lossy[3] - waiting[3]).abs() < 10.0, "{waiting:?} {lossy:?}");
    assert!((15.0..25.0).contains(&(waiting[3] - whole[3])), "{whole:?} {waiting:?}");
}

#[test]
fn losses_in_a_row_are_concealed() {
    let (_, levels) = call(&VOWEL, 4, 1.0, |index, sent| (index % 20 < 18).then_some(sent));
    assert_eq!(dropouts(&levels), 0, "{levels:.0?}");
}

#[test]
fn what_a_stalled_socket_held_back_is_played_and_then_caught_up_with() {
    let stall = |_, sent| Some(if (2400.0..2700.0).contains(&sent) { 2700.0 } else { sent });
    let (delays, _) = call(&HUM, 12, 1.0, stall);
    assert!(delays.len() == 12 && delays[2] > 250.0 && delays[11] < 80.0, "{delays:?}");
}

#[test]
fn timestamps_may_stand_still_in_a_pause_or_jump() {
    for jump in [-50, -500, 5, 100, 2_000_000] {
        let (rig, ada) = (Rig::with(&[player(1)]), player(1));
        let mut output = rig.output(&ada);
        let network = |ms: usize| match (ms % 20, ms / 1000) {
            (0, 0) => rig.send(ms, &ada, &NOTE, 1000 + ms / 20),
            (0, 2) => rig.send(ms, &ada, &NOTE, (1000 + ms / 20).wrapping_add_signed(jump)),
            _ => {}
        };
        let heard = rig.run(0..3000, network, |now, samples| output.pull_at(now, samples));
        let levels = levels(&heard);
        assert!(levels[80..100].iter().all(|&level| level < -60.0), "{jump}: {levels:?}");
        assert!(levels[104..].iter().all(|&level| level > -25.0), "{jump}: {levels:?}");
    }
}

#[test]
fn an_output_that_was_not_pulled_plays_nothing_old() {
    let (rig, ada) = (Rig::with(&[player(1)]), player(1));
    let mut output = rig.output(&ada);
    (0..200).for_each(|index| rig.send(index * 20, &ada, &NOTE, index));
    let heard = rig.run(5000..6000, |_| {}, |now, samples| output.pull_at(now, samples));
    assert_eq!(level(&heard), -127.0);
}
