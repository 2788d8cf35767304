//! Who is heard, in what format, and what a bad stream can do.

use proptest::prelude::*;
use pulse_core::Rng;

use super::*;
use crate::VoiceError;

/// Sends [`NOTE`] for each of `speakers`.
fn notes<'a>(rig: &'a Rig, speakers: &'a [Speaker]) -> impl FnMut(usize) + 'a {
    move |ms| {
        for speaker in speakers.iter().filter(|_| ms % 20 == 0) {
            rig.send(ms, speaker, &NOTE, ms / 20);
        }
    }
}

#[test]
fn any_device_gets_the_same_note_in_pulls_of_any_size() {
    for (rate, channels, frames) in [(8_000, 1, 80), (44_100, 2, 1024), (96_000, 6, 333)] {
        let (rig, ada) = (Rig::with(&[player(1)]), player(1));
        let mut output = rig.voice.output(&ada, rate as u32, channels as u16).expect("valid");
        let (mut heard, mut sent) = (vec![0.0; rate * channels], 0);
        for (pull, samples) in heard.chunks_mut(frames * channels).enumerate() {
            let ms = pull * frames * 1000 / rate;
            while sent * 20 <= ms {
                rig.send(ms, &ada, &NOTE, sent);
                sent += 1;
            }
            output.pull_at(rig.at(ms), samples);
        }
        assert!(heard.chunks(channels).all(|frame| frame.iter().all(|it| *it == frame[0])));
        let half: Vec<_> = heard.iter().copied().step_by(channels).skip(rate / 2).collect();
        let periods = half.windows(2).filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0).count();
        assert!(periods.abs_diff(200) <= 1, "{periods} periods at {rate} Hz");
        assert_level(&half, NOTE_DB);
    }
}

#[test]
fn a_format_out_of_range_is_refused() {
    let voice = Rig::with(&[]).voice;
    assert!(matches!(voice.mixer(0, 1), Err(VoiceError::SampleRate(0))));
    assert!(matches!(voice.microphone(48_000, 0), Err(VoiceError::Channels(0))));
}

#[test]
fn a_streamer_has_an_output_of_its_own_and_is_not_in_the_mix() {
    let streamer = Speaker::from_identity("plaza-streamer").expect("a streamer");
    assert_eq!((streamer.address(), Speaker::from_identity("authoritative-server")), (None, None));
    let speakers = [streamer];
    let rig = Rig::with(&speakers);
    let (mut mixer, mut output) = (rig.mixer(), rig.output(&speakers[0]));
    let heard = rig.run(0..500, notes(&rig, &speakers), |now, samples| {
        mixer.pull_at(now, samples);
        assert_eq!(level(samples), -127.0);
        output.pull_at(now, samples);
    });
    assert_level(&heard[200 * MS..], NOTE_DB);
}

#[test]
fn volumes_and_mutes_act_on_the_mix_and_mutes_unsubscribe() {
    let both = [player(1), player(2)];
    let rig = Rig::with(&both);
    let mut mixer = rig.mixer();
    let mut second = |number: usize| {
        let span = number * 1000..(number + 1) * 1000;
        let heard = rig.run(span, notes(&rig, &both), |now, samples| mixer.pull_at(now, samples));
        heard[200 * MS..].to_vec()
    };
    assert_level(&second(0), NOTE_DB + 6.0);
    rig.voice.set_speaker_muted(&both[0], true);
    assert_level(&second(1), NOTE_DB);
    assert_eq!(Vec::from_iter(rig.room.plan().subscriptions), both[1..]);
    rig.voice.set_volume(&both[1], 0.5);
    assert_level(&second(2), NOTE_DB - 6.0);
    rig.voice.set_speaker_muted(&both[0], false);
    rig.voice.set_volume(&both[1], 0.0);
    assert_level(&second(3), NOTE_DB);
    both.iter().for_each(|speaker| rig.voice.set_volume(speaker, 100.0));
    assert!(second(4).iter().all(|sample| sample.abs() <= 1.0));
}

#[test]
fn a_speaker_in_two_rooms_sounds_once_and_outlasts_either() {
    let ada = [player(1)];
    let rig = Rig::with(&ada);
    let mut first = Some(rig.voice.media().open_room(1));
    first.iter().for_each(|room| room.set_publishers(ada.clone()));
    let (mut mixer, mut second) = (rig.mixer(), notes(&rig, &ada));
    let network = |ms: usize| {
        first.take_if(|_| ms == 1000);
        if let (Some(room), Some(opus), 0) = (&first, &NOTE[ms / 20 % 50], ms % 20) {
            room.receive(&ada[0], rig.packet(ms, 7000 + ms / 20, opus));
        }
        second(ms);
    };
    let heard = rig.run(0..2000, network, |now, samples| mixer.pull_at(now, samples));
    assert_level(&heard[200 * MS..1000 * MS], NOTE_DB);
    assert_level(&heard[1100 * MS..], NOTE_DB);
}

#[test]
fn speaking_follows_the_sound_with_or_without_an_output() {
    for is_pulled in [false, true] {
        let (rig, ada) = (Rig::with(&[player(1)]), player(1));
        let (mut output, mut marks) = (is_pulled.then(|| rig.output(&ada)), Vec::new());
        let network = |ms: usize| {
            marks.push(rig.voice.media().with_router(|it| it.is_speaking(rig.at(ms), &ada)));
            rig.send(ms, &ada, &BEEP, ms / 20);
        };
        rig.run(0..1500, network, |now, out| output.iter_mut().for_each(|it| it.pull_at(now, out)));
        assert_eq!([marks[45], marks[60], marks[85], marks[120]], [false, true, true, false]);
    }
}

fn garbage(rng: &mut Rng) -> Vec<u8> {
    let length = rng.next_u64() % [3, 80, 2000][rng.next_u64() as usize % 3];
    (0..length).map(|_| rng.next_u64() as u8).collect()
}

#[test]
fn a_flood_of_garbage_costs_bounded_memory_and_leaves_others_as_they_were() {
    let listen = |packets_per_step: usize| {
        let (both, mut rng) = ([player(1), player(2)], Rng::new(2));
        let rig = Rig::with(&both);
        let (mut ada, mut flooder) = (rig.output(&both[0]), rig.output(&both[1]));
        let pool: Vec<_> = (0..500).map(|_| garbage(&mut rng)).collect();
        let (mut speech, mut heard, mut admitted) = (notes(&rig, &both[..1]), Vec::new(), 0);
        let memory = allocation_counter::measure(|| {
            let network = |ms| {
                speech(ms);
                for _ in 0..packets_per_step {
                    let index = ms / 20 + rng.next_u64() as usize % 100_000;
                    let packet = rig.packet(ms, index, &pool[index % pool.len()]);
                    let media = rig.voice.media();
                    admitted +=
                        usize::from(media.with_router(|it| it.receive(0, &both[1], packet)));
                }
            };
            heard = rig.run(0..3000, network, |now, samples| {
                flooder.pull_at(now, samples);
                ada.pull_at(now, samples);
            });
        });
        assert!(memory.bytes_max as usize - size_of_val(&*heard) < 4096, "{memory:?}");
        assert!(admitted < 500, "{admitted} packets were decoded");
        heard
    };
    LazyLock::force(&NOTE);
    assert!(listen(200) == listen(0));
}

#[test]
#[cfg_attr(windows, ignore = "opus-rs allocates there to read a variable, when a loss begins")]
fn the_audio_thread_neither_locks_nor_allocates_nor_frees() {
    let (all, mut rng) = (Vec::from_iter((1..=4).map(player)), Rng::new(3));
    let rig = Rig::with(&all);
    let mut mixer = rig.voice.mixer(44_100, 2).expect("valid");
    let mut output = rig.output(&all[0]);
    let mut microphone = rig.voice.microphone(44_100, 2).expect("valid");
    // Loss, reordering, pauses, garbage, and speakers who come and go.
    let network = |ms: usize| {
        rig.room.set_publishers(all[..2 + ms / 400 % 3].iter().cloned());
        for (speaker, clip) in all.iter().zip([&HUM, &BEEP, &NOTE]) {
            rig.send(ms, speaker, clip, ms / 20 + rng.next_u64() as usize % 4);
        }
        rig.room.receive(&all[3], rig.packet(ms, ms / 10, &garbage(&mut rng)));
    };
    let heard = rig.run(0..4000, network, |now, samples| {
        // Taking the hub's lock in here would never return.
        let memory = rig.voice.media().with_router(|_| {
            allocation_counter::measure(|| {
                mixer.pull_at(now, &mut [0.0; 882]);
                output.pull_at(now, samples);
                microphone.push(&[0.1; 882]);
            })
        });
        assert_eq!((memory.count_total, memory.count_current), (0, 0));
    });
    assert!(level(&heard) > -30.0);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    /// After any packets at all, the same speaker's proper stream is heard again.
    #[test]
    fn no_packets_break_an_output(
        packets in prop::collection::vec((
            0..3u32,
            any::<u16>(),
            prop_oneof![any::<u32>(), 0..20_000u32],
            prop::collection::vec(any::<u8>(), 0..40),
        ), 0..150),
    ) {
        let ada = [player(1)];
        let rig = Rig::with(&ada);
        let (mut output, mut packets) = (rig.output(&ada[0]), packets.iter());
        let network = |ms| {
            for (stream, sequence, timestamp, opus) in packets.by_ref().take(3) {
                let (stream, sequence, timestamp) = (*stream, *sequence, *timestamp);
                let packet = IncomingPacket { stream, sequence, timestamp, ..rig.packet(ms, 0, opus) };
                rig.room.receive(&ada[0], packet);
            }
        };
        let noise = rig.run(0..600, network, |now, samples| output.pull_at(now, samples));
        prop_assert!(noise.iter().all(|sample| sample.abs() <= 1.0));
        let heard = rig.run(9000..10_000, notes(&rig, &ada), |now, out| output.pull_at(now, out));
        prop_assert!((level(&heard[700 * MS..]) - NOTE_DB).abs() < 1.0);
    }
}
