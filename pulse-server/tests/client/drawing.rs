//! What is drawn was true.

use pulse_core::motion::Locomotion;
use pulse_core::rooms::rfc4::Message;
use pulse_core::roster::Source;
use pulse_core::{AvatarState, Parcel};
use pulse_server::memory::Conditions;

use crate::stage::{FRAME, Stage, one_parcel};
use crate::{millis, seconds};

#[test]
fn a_height_that_pulse_cannot_carry_comes_from_the_room() {
    for query in ["pulse=true", "pulse=true&dual-channel=false"] {
        let mut stage = Stage::new();
        let [me, other] = ["pulse=true", query].map(|query| stage.launch(query));
        for height in [260.0, 3.0, -3.0, 0.0] {
            stage.edit(other, |state| state.position[1] = height);
            stage.walker = Some(other);
            stage.run(seconds(2));
            stage.events(me);
            for _ in 0..100 {
                stage.run(FRAME);
                assert!((stage.drawn(me, other).unwrap()[1] - height).abs() < 0.03, "{height} m");
            }
            assert_eq!(stage.peer_events(me), []);
        }
        assert_eq!(stage.peer(me, other).unwrap().source(), Source::Pulse);
    }
}

#[test]
fn a_player_at_the_edge_of_a_parcel_is_in_that_parcel() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    for (x, z) in [(15.98, 8.0), (8.0, 15.98), (0.02, 0.02), (16.02, 8.0), (8.0, -0.02)] {
        stage.edit(other, |state| state.position = [x, 0.0, z]);
        stage.run(seconds(2));
        let [drawn_x, _, drawn_z] = stage.drawn(me, other).unwrap();
        assert_eq!(Parcel::containing(drawn_x, drawn_z), Parcel::containing(x, z));
        assert_eq!(
            stage.is_in_plaza(me, other),
            Parcel::containing(x, z) == Some(Parcel::new(0, 0))
        );
    }
}

#[test]
fn a_distant_stop_whose_delta_is_lost_is_right_within_two_seconds() {
    let mut stage = Stage::new();
    let [me, other] = ["pulse=true&livekit=false"; 2].map(|query| stage.launch(query));
    stage.edit(other, |state| state.position[0] = 100.0);
    stage.run(seconds(1));
    stage.walker = Some(other);
    stage.run(seconds(2));
    stage.network.set_conditions(me, Conditions::default().loss(1.0));
    stage.run(millis(100));
    stage.walker = None;
    stage.edit(other, |state| state.velocity = [0.0; 3]);
    stage.run(millis(300));
    stage.network.set_conditions(me, Conditions::default());
    stage.run(millis(1700));
    assert!((stage.drawn(me, other).unwrap()[0] - 104.2).abs() < 0.04);
}

#[test]
fn a_player_who_rides_a_platform_is_idle() {
    for query in ["pulse=true", "pulse=false"] {
        // Engines differ in whether the reported velocity includes the platform's.
        for velocity in [0.0, 5.0] {
            let (mut stage, [me, other]) = Stage::in_plaza([query; 2]);
            let mut gait_after = |velocity: f32, blend: f32| {
                for _ in 0..50 {
                    stage.edit(other, |state| {
                        state.position[0] += 5.0 * FRAME.as_secs_f32();
                        (state.velocity[0], state.movement_blend) = (velocity, blend);
                    });
                    stage.run(FRAME);
                }
                let pose = stage.peer(me, other).unwrap().pose(stage.network.now()).unwrap();
                assert!(pose.state.velocity[0] > 3.0, "the avatar is carried along");
                pose.locomotion
            };
            assert_eq!(gait_after(0.0, 0.0), Locomotion::Idle);
            assert_eq!(gait_after(5.0, 2.0), Locomotion::Jog);
            assert_eq!(gait_after(velocity, 0.0), Locomotion::Idle);
        }
    }
}

#[test]
fn a_distant_walker_walks_although_pulse_leaves_out_its_velocity() {
    let mut stage = Stage::new();
    let [me, other] = ["pulse=true&livekit=false"; 2].map(|query| stage.launch(query));
    stage.edit(other, |state| state.position[0] = -65.0);
    stage.run(seconds(1));
    stage.edit(other, |state| state.movement_blend = 1.0);
    stage.walker = Some(other);
    for _ in 0..10 {
        stage.run(seconds(2));
        let pose = stage.peer(me, other).unwrap().pose(stage.network.now()).unwrap();
        assert_eq!(pose.locomotion, Locomotion::Walk, "at {:?}", pose.state.position);
    }
}

#[test]
fn a_landing_whose_delta_is_late_is_not_drawn_under_the_floor() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true&livekit=false"; 2]);
    stage.edit(other, |state| (state.position[1], state.grounded) = (20.0, false));
    stage.run(seconds(1));
    for frame in 1..300 {
        let height = (20.0 - 0.2 * frame as f32).max(0.0);
        stage.edit(other, |state| {
            (state.position[1], state.grounded) = (height, height == 0.0);
            state.velocity[1] = if state.grounded { 0.0 } else { -10.0 };
        });
        let loss = if (98..130).contains(&frame) { 1.0 } else { 0.0 };
        stage.network.set_conditions(me, Conditions::default().loss(loss));
        stage.run(FRAME);
        assert!(stage.drawn(me, other).unwrap()[1] > -0.02, "frame {frame}");
    }
    assert_eq!(stage.drawn(me, other).unwrap()[1], 0.0);
}

#[test]
fn a_teleport_is_flagged_on_the_peer_whichever_way_it_came() {
    for query in ["pulse=true", "pulse=false"] {
        let (mut stage, [me, other]) = Stage::in_plaza([query; 2]);
        stage.act(me, |client, now| client.start_scene(now, "next", one_parcel(1, 0)));
        stage.walker = Some(other);
        stage.run(seconds(1));
        stage.walker = None;
        assert_eq!(stage.peer(me, other).unwrap().teleported_at(), None);

        let (before, target) = (stage.network.now(), AvatarState::at([20.0, 0.0, 8.0]));
        stage.act(other, |client, now| client.teleport(now, &target)).unwrap();
        stage.run(seconds(1));
        let teleported = stage.peer(me, other).unwrap().teleported_at().unwrap();
        assert!(teleported >= before && teleported - before < millis(200));
    }
}

#[test]
fn a_jump_is_a_jump_in_room_movement() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=false"]);
    for is_jumping in [true, false] {
        stage.edit(me, |state| {
            (state.grounded, state.jump_count) = (!is_jumping, is_jumping.into())
        });
        stage.run(millis(200));
        let movement = stage.said.iter().rfind(|(_, said)| matches!(said, Message::Movement(_)));
        let bytes = movement.unwrap().1.encode().unwrap();
        let packet = <pulse_proto::rfc4::Packet as prost::Message>::decode(bytes).unwrap();
        let Some(pulse_proto::rfc4::packet::Message::Movement(wire)) = packet.message else {
            panic!("not movement")
        };
        assert_eq!(wire.is_jumping, is_jumping);
    }
}
