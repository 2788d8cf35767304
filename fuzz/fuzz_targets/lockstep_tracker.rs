//! DTrack datagrams, VRPN streams and the URLs that name them.
#![cfg_attr(fuzzing, no_main)]

use lockstep::bundle::Bundle;
use lockstep::layout::TrackerPlacement;
use lockstep::tracker::Decoder;
use pulse_core::Instant;
use pulse_fuzz::script::{self, Step};
use pulse_fuzz::{accepted, assert_plain};

pulse_fuzz::target!(samples, check);

const DTRACK: u8 = 0;
const VRPN: u8 = 1;
const URL: u8 = 2;

fn vrpn(sender: i32, kind: i32, payload: &[u8]) -> (u8, Vec<u8>) {
    let header = [24 + payload.len() as i32, 0, 0, sender, kind, 0].map(i32::to_be_bytes);
    let mut message = [header.as_flattened(), payload].concat();
    message.resize(message.len().next_multiple_of(8), 0);
    (VRPN, message)
}

fn samples() -> [Vec<u8>; 3] {
    let name = |id, kind, name: &str| {
        vrpn(id, kind, &[&(name.len() as u32 + 1).to_be_bytes(), name.as_bytes(), b"\0"].concat())
    };
    let stream = vec![
        (VRPN, b"vrpn: ver. 07.38  0\0\0\0\0\0".to_vec()),
        name(0, -1, "Rig"),
        name(1, -2, "vrpn_Tracker Pos_Quat"),
        name(2, -2, "vrpn_Button Change"),
        name(3, -2, "vrpn_Button States"),
        name(4, -2, "vrpn_Analog Channel"),
        vrpn(0, 1, [0.0, 1.0, 2.0, 3.0, 0.0, 0.0, 0.0, 1.0].map(f64::to_be_bytes).as_flattened()),
        vrpn(0, 2, [5, 1].map(i32::to_be_bytes).as_flattened()),
        vrpn(0, 3, [2, 1, 0].map(i32::to_be_bytes).as_flattened()),
        vrpn(0, 4, [2.0, 0.5, -1.0].map(f64::to_be_bytes).as_flattened()),
    ];
    let datagram = b"fr 7\r\n6d 1 [0 1.0][1 2 3][0 0 -1 0 1 0 1 0 0]\r\n\
                     6df2 1 1 [0 1.0 34 2][1 2 3][1 0 0 0 1 0 0 0 1][5 1 0.5 -1]\r\n";
    let urls = ["dtrack://[::]:5000?head=1&wand=body:2", "vrpn://A@b:1?head=C:1&axes=none"];
    let urls = urls.map(|url| (URL, url.into())).to_vec();
    [stream, vec![(DTRACK, datagram.to_vec()); 2], urls].map(script::write)
}

fn check(input: &[u8]) {
    let placement = TrackerPlacement::default();
    let mut decoders =
        ["dtrack://", "vrpn://Rig@host"].map(|url| Decoder::new(url, &placement).expect("a URL"));
    let (mut now, mut bundle) = (Instant::START, Bundle::default());
    for Step { action, pause, bytes } in script::steps(input) {
        let Some(decoder) = decoders.get_mut(usize::from(action % 3)) else {
            accepted(Decoder::new(&String::from_utf8_lossy(bytes), &placement));
            continue;
        };
        if accepted(decoder.handle_bytes(now, bytes)).is_none() && action % 3 == VRPN {
            decoder.handle_closed();
        }
        now += pause;
        bundle.advance(now.since_start());
        decoder.update(now, &mut bundle);
        std::iter::from_fn(|| decoder.poll_event()).for_each(assert_plain);
        for pose in [bundle.head, bundle.wand] {
            assert!(pose.position.iter().chain(&bundle.axes).all(|c| c.is_finite()));
            assert!((pose.rotation.iter().map(|c| c * c).sum::<f32>() - 1.0).abs() < 1e-4);
        }
        assert!(bundle.axes.len() <= 128 && bundle.held.iter().all(|&button| button < 256));
    }
}
