//! The realm's tokens against a real LiveKit server, named by `INTEROP_LIVEKIT_SERVER`.

use std::net::{TcpListener, UdpSocket};
use std::process::{Child, Command, Stdio};

use pulse_core::text::Secret;
use pulse_server::realm::{LiveKitServer, LocalRealm};

use super::{start, three_players_talk};

const SECRET: &str = "only-for-a-server-that-lives-for-one-test";

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// The players' own retries cover the time that the server takes to listen.
#[test]
#[ignore = "run by cargo xtask interop"]
fn profiles_chat_movement_and_scene_state_cross_livekit_rooms() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    // Everything stays on loopback: no address discovery, no ICE over TCP and no public STUN.
    let config = format!(
        "{{ port: {port}, bind_addresses: [127.0.0.1], keys: {{ realm: {SECRET} }},
            turn: {{ enabled: false }},
            rtc: {{ node_ip: 127.0.0.1, use_external_ip: false, udp_port: {udp}, tcp_port: 0,
                enable_loopback_candidate: true, ips: {{ includes: [127.0.0.1/32] }},
                stun_servers: ['127.0.0.1:3478'] }} }}"
    );
    let mut command = Command::new(std::env::var_os("INTEROP_LIVEKIT_SERVER").unwrap());
    command.env_clear().args(["--config-body", &config]).stderr(Stdio::null());
    let _server = Running(command.spawn().unwrap());

    let server =
        LiveKitServer::new(&format!("ws://127.0.0.1:{port}"), "realm", Secret::new(SECRET));
    three_players_talk(&start(LocalRealm::builder().livekit(server.unwrap())));
}
