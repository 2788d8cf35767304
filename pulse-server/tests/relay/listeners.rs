use prost::Message;
use pulse_proto::pulse::*;
use pulse_proto::pulse_single_realm as older;

use crate::stage::*;

fn area(realm: &str, rects: &[[i32; 4]]) -> SceneListenerAoi {
    let rect = |&[min_x, min_z, max_x, max_z]: &[i32; 4]| ParcelRect { min_x, min_z, max_x, max_z };
    SceneListenerAoi { realm: realm.into(), parcel_rects: rects.iter().map(rect).collect() }
}

fn listen(stage: &mut Stage, aoi: SceneListenerAoi, in_older_form: bool) -> Who {
    let who = stage.connect();
    let auth_chain = stage.chain(who);
    if in_older_form {
        let SceneListenerAoi { realm, parcel_rects } = aoi;
        let request =
            Some(older::SceneListenerHandshakeRequest { auth_chain, realm, parcel_rects });
        stage.send_bytes(
            who,
            &older::ClientMessage { scene_listener_handshake: request }.encode_to_vec(),
        );
    } else {
        let aoi = vec![aoi];
        stage.send(
            who,
            Up::SceneListenerHandshake(SceneListenerHandshakeRequest { auth_chain, aoi }),
        );
    }
    who
}

#[test]
fn a_listener_of_either_form_sees_movement_in_its_parcels_and_is_unseen() {
    for in_older_form in [false, true] {
        let mut stage = Stage::new();
        // Parcel 12 straddles two cells of the spatial index.
        let (inside, outside) = (stage.join(207.0, 4.0), stage.join(209.0, 4.0));
        let listener = listen(&mut stage, area("main", &[[12, 0, 12, 0]]), in_older_form);
        stage.ticks(1);
        stage.send(inside, emote("wave", None, at(193.0, 4.0)));
        stage.send(inside, Up::ProfileAnnouncement(ProfileVersionAnnouncement { version: 2 }));
        stage.send(listener, teleport("main", at(207.0, 4.0)));
        stage.ticks(1);
        stage.send(inside, input(at(191.0, 4.0)));
        stage.ticks(1);
        assert_eq!(stage.story(listener), "welcome, joined #0, delta 0-1, left #0");
        assert_eq!(stage.clients[outside].view.len(), 1);
    }
}

#[test]
fn an_update_moves_a_listener_and_may_span_realms() {
    let mut stage = Stage::new();
    stage.join(4.0, 4.0);
    stage.sign_in(1, Some(placed("b", at(4.0, 4.0))));
    stage.sign_in(2, Some(placed("c", at(-4.0, 4.0))));
    let listener = listen(&mut stage, area("main", &[[0, 0, 0, 0]]), false);
    stage.ticks(1);
    let aoi = vec![area("b", &[[0, 0, 0, 0]]), area("c", &[[-1, 0, -1, 0]])];
    stage.send(listener, Up::SceneListenerUpdate(SceneListenerUpdate { aoi }));
    stage.ticks(1);
    assert_eq!(stage.story(listener), "welcome, joined #0, left #0, joined #1, joined #2");
    stage.send(listener, Up::SceneListenerUpdate(SceneListenerUpdate::default()));
    assert_eq!((stage.closed(listener), stage.relay.stats().listeners), (Some(19), 0));
}

#[test]
fn an_area_must_be_on_the_grid_and_at_most_4096_parcels() {
    let cases: [(&[[i32; 4]], _); 6] = [
        (&[[0, 0, 63, 63]], None),
        (&[[0, 0, 63, 63], [0, 0, 0, 0]], Some(15)),
        (&[], Some(15)),
        (&[[1, 0, 0, 0]], Some(15)),
        (&[[0, 0, 166, 0]], Some(15)),
        (&[[0, 0, i32::MAX, i32::MAX]], Some(15)),
    ];
    let mut stage = Stage::new();
    for (rects, code) in cases {
        for in_older_form in [false, true] {
            let listener = listen(&mut stage, area("main", rects), in_older_form);
            assert_eq!(stage.closed(listener), code, "{rects:?}");
        }
    }
}
