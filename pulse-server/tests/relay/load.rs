use pulse_proto::pulse::PlayerState;
use pulse_server::{Config, Relay};

use crate::stage::*;

fn turning(x: f32, step: u32) -> Up {
    input(PlayerState { rotation_y: step % 128, ..at(x, 0.0) })
}

/// Clients 0 to 24 stand in a row, a metre apart, and turn on the spot.
fn row(config: Config) -> Stage {
    let mut stage = Stage::with(config);
    (0..25).for_each(|x| _ = stage.join(x as f32, 0.0));
    stage.ticks(1);
    stage
}

fn turn(stage: &mut Stage, ticks: u32) {
    for step in 1..=ticks {
        (0..25).for_each(|who| stage.send(who, turning(who as f32, step)));
        stage.ticks(1);
    }
}

#[test]
fn past_the_allowance_far_avatars_slow_first_and_all_end_up_right() {
    let mut stage = row(Config::new().max_deltas_per_second(200));
    turn(&mut stage, 100);
    let counts: Vec<_> = stage.clients[0].view.values().map(|seen| seen.deltas).collect();
    assert!((1000..=1020).contains(&counts.iter().sum::<usize>()), "{counts:?}");
    assert!(counts[0] > 2 * counts[23] && counts[23] >= 15, "{counts:?}");
    stage.ticks(4);
    assert!(stage.clients[0].view.values().all(|seen| seen.state.rotation_y == 100));
}

#[test]
fn a_busy_relay_sheds_deltas_but_not_events_and_recovers() {
    let mut stage = Stage::new();
    (0..50).for_each(|_| _ = stage.join(0.0, 0.0));
    (0..3).for_each(|_| stage.relay.handle_load(1.0));
    assert_eq!(stage.relay.stats().delta_allowance, 2400);
    (0..40).for_each(|_| stage.relay.handle_load(1.0));
    assert_eq!(stage.relay.stats().delta_allowance, 640);
    for step in 1..=5 {
        (0..50).for_each(|who| stage.send(who, turning(0.0, step)));
        stage.story(0);
        stage.ticks(1);
    }
    assert_eq!(stage.clients[0].log.len(), 32);
    (0..50).for_each(|who| stage.send(who, emote("wave", None, at(0.0, 0.0))));
    stage.ticks(1);
    assert!(stage.clients[0].view.values().all(|seen| seen.emote.is_some()));
    (0..60).for_each(|_| stage.relay.handle_load(0.2));
    assert_eq!(stage.relay.stats().delta_allowance, 2400);
}

#[test]
fn a_congested_client_is_sent_nothing_and_then_only_the_outcome() {
    let (mut stage, observer, subject) = Stage::pair(4.0);
    stage.relay.handle_congestion(connection(observer), true);
    for step in 1..=50 {
        stage.send(subject, emote(&format!("e{step}"), None, at(4.0, 0.0)));
        stage.send(subject, turning(4.0, step));
        stage.ticks(1);
    }
    stage.relay.handle_congestion(connection(observer), false);
    stage.ticks(2);
    assert_eq!(stage.story(observer), "e50 99, delta 99-100");
}

#[test]
fn a_flood_of_large_events_is_paced_and_starves_nobody() {
    let mut stage = Stage::new();
    (0..40).for_each(|_| _ = stage.join(0.0, 0.0));
    stage.ticks(1);
    for _ in 0..2 {
        stage.story(0);
        (1..40).for_each(|who| stage.send(who, emote(&"e".repeat(1024), None, at(0.0, 0.0))));
        stage.ticks(1);
        assert!(stage.clients[0].log.len() < 30);
    }
    assert!(stage.clients[0].view.values().all(|seen| seen.emote.is_some()));
}

#[test]
fn a_steady_tick_allocates_nothing_and_encodes_each_delta_once() {
    let mut stage = row(Config::new());
    turn(&mut stage, 2);
    (0..25).for_each(|who| stage.send(who, turning(who as f32, 99)));
    let mut buffers = Vec::with_capacity(1000);
    let allocations = allocation_counter::measure(|| {
        stage.relay.handle_timeout(stage.now + Relay::TICK);
        while let Some(pulse_server::RelayCommand::Send { bytes, .. }) = stage.relay.poll_command()
        {
            buffers.push(bytes.as_ptr());
        }
    });
    assert_eq!((allocations.count_total, buffers.len()), (0, 25 * 24));
    buffers.sort();
    buffers.dedup();
    assert_eq!(buffers.len(), 25);
}
