//! The senders here are stand-ins, written from the two protocols' descriptions.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use lockstep::bundle::{Bundle, Occurrence, Pose};
use lockstep::layout::TrackerPlacement;
use lockstep::tracker::{Decoder, Tracker};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::Instant;

const NOW: Instant = Instant::START;
const HALF: f32 = std::f32::consts::FRAC_1_SQRT_2;

/// A quarter turn to the left about Y: X goes to -Z, and Z to X.
const TURNED: &str = "[0 0 -1 0 1 0 1 0 0]";

fn decoder(url: &str) -> Decoder {
    Decoder::new(url, &TrackerPlacement::default()).unwrap()
}

/// Updates `bundle` as a new frame, and returns the events.
fn update(decoder: &mut Decoder, now: Instant, bundle: &mut Bundle) -> Vec<String> {
    bundle.advance(now.since_start());
    decoder.update(now, bundle);
    std::iter::from_fn(|| decoder.poll_event()).map(|event| event.to_string()).collect()
}

fn datagram(counter: u64, head_x: i32, buttons: u32) -> String {
    format!(
        "fr {counter}\r\nts 39596.024\r\n6dcal 3\r\n\
         6d 2 [2 1.000][1 2 3 0 0 0]{TURNED} [0 1.000][{head_x} 1700.000 -250.5]{TURNED}\r\n\
         6df2 1 1 [0 1.000 34 2][300 1200 0][1 0 0 0 1 0 0 0 1][{buttons} 2 0.50 -1.00]\r\n\
         3d 1 [1 1.000][1 2 3]\r\n\0"
    )
}

#[test]
fn dtrack_gives_metres_rotations_buttons_and_axes() {
    let (mut decoder, mut bundle) = (decoder("dtrack://"), Bundle::default());
    decoder.handle_bytes(NOW, datagram(1, 500, 0b101).as_bytes()).unwrap();
    assert_eq!(update(&mut decoder, NOW, &mut bundle), ["tracking the head", "tracking the wand"]);
    assert_eq!(
        bundle.head,
        Pose { rotation: [0.0, HALF, 0.0, HALF], ..Pose::at([0.5, 1.7, -0.2505]) }
    );
    assert_eq!(bundle.wand, Pose::at([0.3, 1.2, 0.0]));
    assert_eq!((&bundle.held[..], &bundle.axes[..]), (&[0, 2, 33][..], &[0.5, -1.0][..]));

    let mut decoder = self::decoder("DTrack://:5001?Head=2&wand=body:0");
    decoder.handle_bytes(NOW, datagram(1, 500, 1).as_bytes()).unwrap();
    update(&mut decoder, NOW, &mut bundle);
    assert_eq!(
        (bundle.head.position[0], bundle.wand.position[0], bundle.held.len()),
        (0.001, 0.5, 0)
    );
}

#[test]
fn the_newest_pose_wins_and_no_click_is_lost() {
    let (mut decoder, mut bundle) = (decoder("dtrack://"), Bundle::default());
    bundle.press(1000);
    for (counter, x, buttons) in [(7, 100, 1), (9, 300, 0), (8, 200, 1)] {
        decoder.handle_bytes(NOW, datagram(counter, x, buttons).as_bytes()).unwrap();
    }
    update(&mut decoder, NOW, &mut bundle);
    assert_eq!((bundle.head.position[0], &bundle.held[..]), (0.3, &[1000, 33][..]));
    assert_eq!(
        bundle.events,
        [Occurrence::Pressed(0), Occurrence::Pressed(33), Occurrence::Released(0)]
    );
}

#[test]
fn a_lost_body_holds_its_pose_and_is_reported_once() {
    let (mut decoder, mut bundle) = (decoder("dtrack://"), Bundle::default());
    decoder.handle_bytes(NOW, datagram(1, 500, 0).as_bytes()).unwrap();
    update(&mut decoder, NOW, &mut bundle);
    let seen = (bundle.head, bundle.wand);

    let hidden = "fr 2\n6d 0\n6df2 1 1 [0 -1.000 1 1][0 0 0][0 0 0 0 0 0 0 0 0][1 0.25]\n";
    decoder.handle_bytes(NOW, hidden.as_bytes()).unwrap();
    let events = update(&mut decoder, NOW, &mut bundle);
    assert_eq!(events[0], "the head is not tracked; it holds its last pose");
    assert_eq!((events.len(), (bundle.head, bundle.wand)), (2, seen));
    assert!(bundle.held.contains(&0) && bundle.axes == [0.25]);

    // The controller falls silent, and then starts again from a lower frame.
    let later = NOW + Duration::from_millis(500);
    assert!(update(&mut decoder, later, &mut bundle).is_empty());
    assert!(bundle.held.is_empty() && bundle.axes == [0.0] && bundle.head == seen.0);
    decoder.handle_bytes(later, datagram(0, 900, 0).as_bytes()).unwrap();
    assert_eq!(update(&mut decoder, later, &mut bundle).len(), 2);
    assert_eq!(bundle.head.position[0], 0.9);
}

#[test]
fn a_tracker_that_never_sends_is_reported() {
    let (mut decoder, mut bundle) = (decoder("dtrack://?wand=none"), Bundle::default());
    assert!(update(&mut decoder, NOW, &mut bundle).is_empty());
    assert_eq!(update(&mut decoder, NOW + Duration::from_secs(1), &mut bundle).len(), 1);
}

#[test]
fn a_wrong_url_is_explained() {
    for (url, expected) in [
        ("192.0.2.1:5000", "a tracker is dtrack://"),
        ("dtrack://:70000", "its port must be"),
        ("dtrack://?hed=1", "no option is named hed; there are head, wand"),
        ("dtrack://?head=glasses", "head cannot be \"glasses\""),
        ("vrpn://Tracker0@", "it names no host"),
    ] {
        let error = Decoder::new(url, &TrackerPlacement::default()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

fn message(sender: i32, kind: i32, payload: &[u8]) -> Vec<u8> {
    let header = [24 + payload.len() as i32, 1_700_000_000, 0, sender, kind, 0];
    let mut bytes = [header.map(i32::to_be_bytes).as_flattened(), payload].concat();
    bytes.resize(bytes.len().next_multiple_of(8), 0xee);
    bytes
}

fn words(values: &[i32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn doubles(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn pose(sender: i32, sensor: i32, x: f64) -> Vec<u8> {
    message(
        sender,
        11,
        &[words(&[sensor, 0]), doubles(&[x, 1.5, 0.0, 0.0, 2.0, 0.0, 2.0])].concat(),
    )
}

/// A server with the devices Rig (id 3) and Other (id 4).
fn vrpn_stream() -> Vec<u8> {
    let name = |id, kind, name: &str| {
        message(id, kind, &[&words(&[name.len() as i32 + 1]), name.as_bytes(), b"\0"].concat())
    };
    [
        b"vrpn: ver. 07.35  0\0\0\0\0\0".to_vec(),
        name(3, -1, "Rig"),
        name(4, -1, "Other"),
        name(11, -2, "vrpn_Tracker Pos_Quat"),
        name(12, -2, "vrpn_Button Change"),
        name(13, -2, "vrpn_Button States"),
        name(14, -2, "vrpn_Analog Channel"),
        name(15, -2, "vrpn_Tracker Velocity"),
        message(0, -3, b"udp"),
        message(3, 13, &words(&[3, 0, 0, 1])),
        pose(3, 0, 0.25),
        pose(3, 1, 0.5),
        pose(4, 0, 9.0),
        message(3, 15, &[0; 72]),
        message(3, 12, &words(&[1, 1])),
        message(3, 12, &words(&[1, 0])),
        message(4, 12, &words(&[7, 1])),
        message(3, 14, &doubles(&[2.0, -0.5, f64::NAN])),
    ]
    .concat()
}

fn assert_is_the_stream(bundle: &Bundle) {
    assert_eq!(
        bundle.head,
        Pose { rotation: [0.0, HALF, 0.0, HALF], ..Pose::at([0.25, 1.5, 0.0]) }
    );
    assert_eq!(bundle.wand.position, [0.5, 1.5, 0.0]);
    assert_eq!((&bundle.held[..], &bundle.axes[..]), (&[2][..], &[-0.5, 0.0][..]));
    assert_eq!(
        bundle.events,
        [Occurrence::Pressed(2), Occurrence::Pressed(1), Occurrence::Released(1)]
    );
}

#[test]
fn vrpn_devices_are_chosen_by_name() {
    let mut decoder = decoder("vrpn://host?head=Other&wand=Rig:1&buttons=Other&axes=none");
    let mut bundle = Bundle::default();
    decoder.handle_bytes(NOW, &vrpn_stream()).unwrap();
    update(&mut decoder, NOW, &mut bundle);
    assert_eq!((bundle.head.position[0], bundle.wand.position[0]), (9.0, 0.5));
    assert_eq!((bundle.held, bundle.axes), (vec![7], vec![]));
}

#[test]
fn a_stream_that_is_not_vrpn_is_an_error() {
    let oversized = [&vrpn_stream()[..], &words(&[64_001, 0, 0, 0, 0, 0])].concat();
    for bytes in [&b"HTTP/1.1 400 Bad Request\r\n"[..], &oversized] {
        assert!(decoder("vrpn://host").handle_bytes(NOW, bytes).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_vrpn_stream_reads_the_same_however_it_is_split(size in 1..200usize) {
        let (mut decoder, mut bundle) = (decoder("vrpn://Rig@host"), Bundle::default());
        vrpn_stream().chunks(size).for_each(|part| decoder.handle_bytes(NOW, part).unwrap());
        update(&mut decoder, NOW, &mut bundle);
        assert_is_the_stream(&bundle);
    }

    #[test]
    fn any_dtrack_pose_comes_back(
        quaternion in prop::array::uniform4(-1.0..1.0f64),
        millimetres in prop::array::uniform3(-9000..9000i32),
    ) {
        let length = quaternion.iter().map(|c| c * c).sum::<f64>().sqrt();
        let unit @ [x, y, z, w] = quaternion.map(|c| c / length);
        let columns = [
            1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + z * w), 2.0 * (x * z - y * w),
            2.0 * (x * y - z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + x * w),
            2.0 * (x * z + y * w), 2.0 * (y * z - x * w), 1.0 - 2.0 * (x * x + y * y),
        ];
        let text = format!("fr 1\n6d 1 [0 1]{millimetres:?}{columns:.6?}").replace(',', "");
        let (mut decoder, mut bundle) = (decoder("dtrack://"), Bundle::default());
        decoder.handle_bytes(NOW, text.as_bytes()).unwrap();
        update(&mut decoder, NOW, &mut bundle);
        let alignment: f64 = (0..4).map(|i| f64::from(bundle.head.rotation[i]) * unit[i]).sum();
        prop_assert!(alignment.abs() > 1.0 - 1e-6);
        prop_assert_eq!(bundle.head.position.map(|c| (c * 1e3).round() as i32), millimetres);
    }

    #[test]
    fn damaged_input_never_gives_a_wild_pose(
        is_vrpn: bool,
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6),
    ) {
        let mut bytes = if is_vrpn { vrpn_stream() } else { datagram(1, 5, 1).into_bytes() };
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = if is_vrpn { *byte } else { byte & 0x7f });
        let (mut decoder, mut bundle) = (decoder(if is_vrpn { "vrpn://host" } else { "dtrack://" }), Bundle::default());
        let outcome = decoder.handle_bytes(NOW, &bytes);
        update(&mut decoder, NOW, &mut bundle);
        prop_assert!(is_vrpn || outcome.is_ok() || bundle == Bundle::default());
        for pose in [bundle.head, bundle.wand] {
            prop_assert!(pose.position.iter().chain(&bundle.axes).all(|c| c.is_finite()));
            prop_assert!((pose.rotation.iter().map(|c| c * c).sum::<f32>() - 1.0).abs() < 1e-4);
        }
    }
}

/// Updates until an event starts with `expected`.
fn wait_for(tracker: &mut Tracker, bundle: &mut Bundle, expected: &str) {
    for _ in 0..6000 {
        tracker.update(bundle);
        if std::iter::from_fn(|| tracker.poll_event())
            .any(|it| it.to_string().starts_with(expected))
        {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("no event said \"{expected}\"");
}

/// On Linux a datagram to loopback has arrived when the send returns.
#[test]
#[cfg(target_os = "linux")]
fn a_datagram_is_in_the_very_next_bundle() {
    let mut tracker = Tracker::open("dtrack://127.0.0.1:0", &TrackerPlacement::default()).unwrap();
    let (controller, mut bundle) =
        (std::net::UdpSocket::bind("127.0.0.1:0").unwrap(), Bundle::default());
    controller.connect(tracker.local_addr().unwrap()).unwrap();
    for frame in 0..100 {
        for counter in 5 * frame..5 * (frame + 1) {
            controller.send(datagram(counter as u64, counter * 1000, 0).as_bytes()).unwrap();
        }
        tracker.update(&mut bundle);
        assert_eq!(bundle.head.position[0], (5 * frame + 4) as f32);
    }
    controller.send(b"\xff").unwrap();
    wait_for(&mut tracker, &mut bundle, "the tracker sent a datagram that is not DTrack's text");
}

#[test]
fn a_vrpn_server_is_called_again_after_it_hangs_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("vrpn://Rig@{}", listener.local_addr().unwrap());
    let mut tracker = Tracker::open(&url, &TrackerPlacement::default()).unwrap();
    for _ in 0..2 {
        let (listener, mut bundle) = (listener.try_clone().unwrap(), Bundle::default());
        let server = std::thread::spawn(move || {
            let (mut stream, mut cookie) = (listener.accept().unwrap().0, [0; 24]);
            stream.read_exact(&mut cookie).unwrap();
            assert_eq!(&cookie, b"vrpn: ver. 07.38  0\0\0\0\0\0");
            stream.write_all(&vrpn_stream()).unwrap();
            stream
        });
        wait_for(&mut tracker, &mut bundle, "tracking the wand");
        assert_is_the_stream(&bundle);
        drop(server.join().unwrap());
        wait_for(&mut tracker, &mut bundle, "VRPN server: the connection closed");
        assert!(bundle.held.is_empty() && bundle.head.position[0] == 0.25);
    }
}
