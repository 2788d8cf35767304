//! The Rust side of the frame benchmark in `bindings/unity/Tests~`.
//!
//! It serves 1,000 walking players to whoever connects, and prints its port. For each line that it
//! reads, it runs that many frames of a Rust client, and prints their median in nanoseconds. The
//! server is a stand-in, since a real relay would spend far more on showing them to each other.

use std::error::Error;
use std::hint::black_box;
use std::net::UdpSocket;
use std::time::{Duration, Instant};

use prost::Message as _;
use pulse_client::{
    Address, AvatarState, BackgroundClient, Delivery, GameClient, Pose, Settings, clock, identity,
};
use pulse_enet::host::{Host, HostEvent};
use pulse_proto::pulse::server_message::Message;
use pulse_proto::pulse::{
    HandshakeResponse, PlayerJoined, PlayerState, PlayerStateDeltaTier0, PlayerStateFull,
    ServerMessage,
};

const PLAYERS: u32 = 1000;
const STEP: Duration = Duration::from_millis(100);

fn main() -> Result<(), Box<dyn Error>> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    let address = socket.local_addr()?;
    socket.set_read_timeout(Some(Duration::from_millis(5)))?;
    std::thread::spawn(move || serve(&socket));

    let settings = Settings::default().with_pulse_server(address.to_string().parse()?);
    let mut client = GameClient::builder(settings).build()?;
    client.sign_in(clock::now(), identity::guest()?);
    client.join(clock::now(), "main".parse()?);
    let (client, mut poses) = (client.spawn()?, Vec::new());
    println!("{}", address.port());
    for line in std::io::stdin().lines() {
        let mut spans: Vec<_> = (0..line?.parse()?).map(|_| frame(&client, &mut poses)).collect();
        spans.sort();
        println!("{} {}", spans[spans.len() / 2].as_nanos(), poses.len());
    }
    Ok(())
}

/// What a game does with a threaded client on each frame, as `GameClient::spawn` shows it.
fn frame(background: &BackgroundClient, poses: &mut Vec<(Address, Pose)>) -> Duration {
    std::thread::sleep(Duration::from_millis(4));
    let start = Instant::now();
    let (mut client, now) = (background.lock(), clock::now());
    client.set_state(now, &AvatarState::at([8.0, 0.0, 8.0])).expect("finite");
    while black_box(client.poll_event()).is_some() {}
    poses.clear();
    poses.extend(client.peers().filter_map(|peer| Some((peer.address(), peer.pose(now)?))));
    drop(client);
    black_box(poses.iter().map(|(_, pose)| pose.state.position[0]).sum::<f32>());
    start.elapsed()
}

fn serve(socket: &UdpSocket) {
    let (mut host, mut datagram) = (Host::new(Duration::from_secs(30)), [0; Host::MAX_DATAGRAM]);
    let (mut clients, mut step) = (Vec::new(), 0);
    let began = clock::now();
    loop {
        let (received, now) = (socket.recv_from(&mut datagram), clock::now());
        let mut greeter = None;
        if let Ok((size, from)) = received {
            host.handle_datagram(now, from, &datagram[..size], |event| {
                if let HostEvent::Message { connection, .. } = event {
                    greeter = Some(connection).filter(|it| !clients.contains(it));
                }
            });
        }
        host.handle_timeout(now, |_| {});
        let mut send = |client, delivery, message| {
            let bytes = ServerMessage { message: Some(message) }.encode_to_vec();
            host.send(now, client, delivery, &bytes);
        };
        if let Some(client) = greeter {
            let verdict = Message::Handshake(HandshakeResponse { success: true, error: None });
            send(client, Delivery::Reliable, verdict);
            (0..PLAYERS).for_each(|id| send(client, Delivery::Reliable, join(id, step)));
            clients.push(client);
        }
        if now >= began + STEP * (step + 1) {
            step += 1;
            for &client in &clients {
                // Reliably, since nothing here would repair a loss.
                (0..PLAYERS).for_each(|id| send(client, Delivery::Reliable, delta(id, step)));
            }
        }
        while let Some((to, bytes)) = host.poll_transmit(now) {
            socket.send_to(bytes, to).expect("loopback");
        }
    }
}

/// Each player walks a circle of their own within parcel 0,0, at 3 m/s.
fn state(id: u32, step: u32) -> PlayerState {
    let radius = 3.0 + (id % 5) as f32;
    let angle = id as f32 + step as f32 * 0.3 / radius;
    PlayerState {
        parcel_index: 48_488,
        position_x: PlayerState::position_x_quantized(8.0 + radius * angle.sin()),
        position_z: PlayerState::position_z_quantized(8.0 + radius * angle.cos()),
        velocity_x: PlayerState::velocity_x_quantized(3.0 * angle.cos()),
        velocity_z: PlayerState::velocity_z_quantized(-3.0 * angle.sin()),
        rotation_y: PlayerState::rotation_y_quantized((angle.to_degrees() + 90.0) % 360.0),
        state_flags: 1,
        ..Default::default()
    }
}

fn tick(step: u32) -> u32 {
    (STEP * step).as_millis() as u32
}

fn join(id: u32, step: u32) -> Message {
    let state = Some(state(id, step));
    Message::PlayerJoined(PlayerJoined {
        user_id: format!("0x{:040x}", 0x1000 + id),
        state: Some(PlayerStateFull {
            subject_id: id,
            sequence: step,
            server_tick: tick(step),
            state,
        }),
        ..Default::default()
    })
}

fn delta(id: u32, step: u32) -> Message {
    let state = state(id, step);
    Message::PlayerStateDelta(PlayerStateDeltaTier0 {
        subject_id: id,
        baseline_seq: step - 1,
        new_seq: step,
        server_tick: tick(step),
        position_x: Some(state.position_x),
        position_z: Some(state.position_z),
        velocity_x: Some(state.velocity_x),
        velocity_z: Some(state.velocity_z),
        rotation_y: Some(state.rotation_y),
        ..Default::default()
    })
}
