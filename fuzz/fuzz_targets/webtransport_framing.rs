//! WebTransport's framing: any bytes, split anywhere, give the messages that they give when whole.
#![cfg_attr(fuzzing, no_main)]

use pulse_core::link::framing::{DatagramReader, FrameReader, write_frame};

pulse_fuzz::target!(streams, check);

/// Two messages, read three bytes at a time.
fn streams() -> [Vec<u8>; 1] {
    let mut input = vec![2];
    for message in [&b"first"[..], b"second"] {
        write_frame(&mut input, message).expect("it fits");
    }
    [input]
}

fn check(data: &[u8]) {
    let Some((&size, stream)) = data.split_first() else { return };
    let pieces = || stream.chunks(usize::from(size) + 1);

    let (mut whole, mut split) = (Vec::new(), Vec::new());
    let keep = |kept: &mut Vec<u8>, message: &[u8]| write_frame(kept, message).expect("it fits");
    let outcome = FrameReader::default().read(stream, |message| keep(&mut whole, message));
    let mut reader = FrameReader::default();
    let split_outcome =
        pieces().try_for_each(|piece| reader.read(piece, |message| keep(&mut split, message)));
    assert_eq!((outcome, &whole), (split_outcome, &split));
    assert!(stream.starts_with(&whole));

    let mut datagrams = DatagramReader::default();
    for datagram in pieces() {
        match datagrams.read(datagram) {
            Ok(Some(message)) => assert_eq!(message, &datagram[5..]),
            Ok(None) => assert_eq!(datagram[0], 1),
            Err(_) => assert!(datagram.len() < 5),
        }
    }
}
