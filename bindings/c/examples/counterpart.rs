//! The Rust side of the C and C# test programs, which start it themselves.
//!
//! | Arguments | It |
//! |---|---|
//! | `friend REALM` | Walks, hums and echoes in the scene `plaza`, until its input closes |
//! | `lead FOLLOWERS FRAMES` | Prints its port, leads that many frames, and prints its last hash |
//! | `follow ADDRESS NAME` | Follows to the end, and prints its last hash |
//! | `sign` | Prints a wallet, and then an auth chain for each text that it reads in hex |

use std::error::Error;
use std::f32::consts::TAU;
use std::io::{read_to_string, stdin};
use std::time::{Duration, Instant};

use lockstep::bundle::{Bundle, Occurrence, Pose};
use lockstep::{Follower, FollowerConfig, Leader, LeaderConfig, StateHasher};
use pulse_client::{
    AvatarState, Client, Emote, Event, GameClient, PacketFilter, Parcel, Recipients, RoomEvent,
    Scope, identity,
};

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["friend", realm] => befriend(realm),
        ["lead", followers, frames] => lead(followers.parse()?, frames.parse()?),
        ["follow", address, name] => follow(address, name),
        ["sign"] => sign(),
        _ => Err("see the top of counterpart.rs for the arguments".into()),
    }
}

/// Circles the middle of parcel 0,0 at a distance of 3 m and a height of 1 m.
fn befriend(realm: &str) -> Outcome {
    let input = std::thread::spawn(|| read_to_string(stdin()));
    let mut client = GameClient::guest(realm, "Rusty")?;
    let mut microphone = client.voice().microphone(16_000, 1)?;
    let (now, parcel) = (client.poll(), Parcel::new(0, 0));
    client.start_scene(now, "plaza", Scope::parcels(parcel, [parcel]));
    client.set_packet_filter(now, PacketFilter::Unhandled);
    let (began, mut hummed) = (Instant::now(), 0);
    while !input.is_finished() {
        let (now, seconds) = (client.poll(), began.elapsed().as_secs_f32());
        let (sin, cos) = seconds.sin_cos();
        let mut state = AvatarState::at([8.0 + 3.0 * sin, 1.0, 8.0 + 3.0 * cos]);
        state.velocity = [3.0 * cos, 0.0, -3.0 * sin];
        client.set_state(now, &state)?;
        while let Some(event) = client.poll_event() {
            answer(&mut client, now, event)?;
        }
        let due = hummed..(seconds * 16_000.0) as u32;
        hummed = due.end;
        let note: Vec<_> = due.map(|at| 0.2 * ((at % 40) as f32 * TAU / 40.0).sin()).collect();
        microphone.push(&note);
        client.wait(Duration::from_millis(20))?;
    }
    Ok(())
}

/// Sends each message back. To "who am I?" it tells what it sees of the asker, and to "dance" it does.
fn answer(client: &mut Client, now: pulse_client::Instant, event: Event) -> Outcome {
    match event {
        Event::Chat(author, line) if line.text() == "who am I?" => {
            let seen = client.peer(author).and_then(|peer| {
                let ([x, y, z], emote) = (peer.state()?.position, peer.emote()?.id());
                Some(format!("{} at {x:.0} {y:.0} {z:.0} doing {emote}", peer.name()))
            });
            client.send_chat(now, &seen.unwrap_or_default())?;
        }
        Event::Chat(_, line) if line.text() == "dance" => {
            client.play_emote(now, Emote::new("disco").with_mask(1))?;
        }
        Event::Chat(author, line) => {
            client.send_chat(now, &format!("echo: {}", line.text()))?;
            client.send_chat_reaction(now, 7, &line.id(author))?;
        }
        Event::SceneMessage(sender, message) => {
            client.send_scene_message(now, message, &Recipients::only([sender]))?;
        }
        Event::Room(RoomEvent::Packet(packet)) => {
            let (room, bytes) = ([packet.room()], packet.bytes().clone());
            client.send_packet(now, &room, packet.delivery(), &Recipients::EVERYONE, bytes)?;
        }
        _ => {}
    }
    Ok(())
}

fn sign() -> Outcome {
    let wallet = identity::guest()?;
    println!("{}", wallet.address());
    for line in stdin().lines() {
        println!("{}", wallet.sign(&String::from_utf8(hex::decode(line?)?)?).to_json());
    }
    Ok(())
}

/// Folds every field of the bundle into the state, as `ClusterTests.cs` does from its side.
fn step(state: StateHasher, bundle: &Bundle) -> StateHasher {
    let pose = |state: StateHasher, pose: &Pose| {
        state.floats(&pose.position).floats(&pose.rotation).floats(&pose.scale)
    };
    let state = state.u64(bundle.time.as_nanos() as u64).u64(bundle.delta.as_nanos() as u64);
    let state = pose(pose(state, &bundle.head), &bundle.wand).floats(&bundle.axes);
    let state = bundle.held.iter().fold(state, |state, &button| state.u64(button.into()));
    let state = bundle.poses.iter().fold(state, |state, (id, at)| pose(state.u64(*id), at));
    let state = bundle.events.iter().fold(state, |state, event| {
        let (kind, code, [first, second], point) = match *event {
            Occurrence::Pressed(button) => (1, button, [0; 2], [0.0; 3]),
            Occurrence::Released(button) => (2, button, [0; 2], [0.0; 3]),
            Occurrence::Collision { objects, point } => (3, 0, objects, point),
            Occurrence::Custom { kind, value } => (4, kind, [value, 0], [0.0; 3]),
            _ => Default::default(),
        };
        state.u64(kind).u64(code.into()).u64(first).u64(second).floats(&point)
    });
    state.bytes(&bundle.extra)
}

fn lead(followers: usize, frames: u32) -> Outcome {
    let config = LeaderConfig::any(followers).with_swap_barrier(true).with_join_data("seed");
    let mut leader = Leader::bind("127.0.0.1:0", config.with_secret("open sesame"))?;
    println!("{}", leader.local_addr().ok_or("no address")?.port());
    let (mut state, mut bundle) = (StateHasher::new().bytes(b"seed"), Bundle::default());
    let mut payload = Vec::new();
    for frame in 0..frames {
        let x = frame as f32 / 7.0;
        bundle.advance(Duration::from_nanos(u64::from(frame) * 16_666_667));
        (bundle.head, bundle.wand) = (Pose::at([x, 1.7, -x]), Pose::at([1.0, x, 2.0]));
        bundle.wand.rotation = [0.1, 0.2, 0.3, x];
        bundle.axes = vec![x, -1.0];
        (if frame % 3 == 0 { Bundle::press } else { Bundle::release })(&mut bundle, frame % 5);
        bundle.poses.extend((0..frame % 40).map(|id| (id.into(), Pose::at([x, 2.0, id as f32]))));
        bundle.events.push(Occurrence::Collision { objects: [1, 2], point: [x, 0.0, 3.0] });
        bundle.events.push(Occurrence::Custom { kind: 9, value: frame.into() });
        bundle.extra = frame.to_string().into();
        bundle.encode(&mut payload);
        leader.begin_frame(&payload)?;
        state = step(state, &bundle);
        leader.swap_barrier()?;
        leader.end_frame(Some(state.finish()))?;
    }
    let desyncs = leader.finish().desyncs;
    println!("{}", state.finish());
    if desyncs.is_empty() { Ok(()) } else { Err(format!("{desyncs:?}").into()) }
}

fn follow(address: &str, name: &str) -> Outcome {
    let config = FollowerConfig::new(name).with_connect_timeout(Duration::from_secs(30));
    let mut follower = Follower::new(address, config.with_secret("open sesame"))?;
    let mut state = StateHasher::new().bytes(&follower.join()?.join_data);
    let mut bundle = Bundle::default();
    while let Some(frame) = follower.begin_frame()? {
        bundle.decode(frame.payload)?;
        state = step(state, &bundle);
        follower.swap_barrier()?;
        follower.end_frame(Some(state.finish()))?;
    }
    println!("{}", state.finish());
    Ok(())
}
