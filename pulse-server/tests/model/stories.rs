//! Faults that the model has found, each reduced to a few steps.

use crate::script::Call::*;
use crate::script::Fault::*;
use crate::script::Realm::*;
use crate::script::Step::*;
use crate::script::Style::*;
use crate::world::play;

#[test]
fn a_proof_that_arrives_late_on_an_abandoned_socket_does_not_end_our_new_session() {
    // One of these starts the partition between Archipelago's challenge and our answer.
    for millis in (500..900).step_by(50) {
        let script = [
            Device(0, Launch(0, Url(0), Plain)),
            Device(0, Link(200, 0)),
            Wait(millis),
            Device(0, Partition(3000)),
            Wait(3000),
            App(0, Hold),
            App(0, Release),
        ];
        assert_eq!(play(0, &script), Ok(()), "after {millis} ms");
    }
}

#[test]
fn of_two_devices_whose_sign_ins_cross_the_loser_is_not_told_that_it_is_banned() {
    // One of these starts the second device between the first one's socket and its proof.
    for millis in (300..900).step_by(100) {
        let script = [
            Device(0, Launch(0, Url(0), Plain)),
            Device(0, Link(200, 0)),
            App(0, Pulse(false)),
            Wait(millis),
            Device(1, Launch(0, Url(0), Plain)),
            Wait(2000),
        ];
        assert_eq!(play(0, &script), Ok(()), "after {millis} ms");
    }
}

#[test]
fn the_loop_of_a_replaced_device_ends_although_the_new_ones_clock_is_behind() {
    let script = [
        Device(0, Launch(0, Url(0), Discovers)),
        Device(0, Link(375, 0)),
        Device(1, Launch(1, Url(0), Plain)),
        Device(2, Launch(2, Url(0), Discovers)),
        Wait(1332),
        App(2, SignIn(0)),
        Wait(9161),
        App(2, Loop),
    ];
    assert_eq!(play(3690, &script), Ok(()));
}

#[test]
fn a_late_profile_from_a_replaced_device_gives_way_to_the_new_ones() {
    let script = [
        Device(0, Launch(0, Url(0), Plain)),
        Device(0, Link(258, 0)),
        Device(1, Launch(1, Url(0), Fetches)),
        Device(2, Launch(2, Url(0), Plain)),
        Wait(386),
        Device(2, HoldUplink(12288)),
        App(1, Walk(27.0)),
        Wait(3379),
        App(1, SignIn(2)),
        Wait(11412),
    ];
    assert_eq!(play(5982, &script), Ok(()));
}
