//! The real server, kept on loopback, with its tokens and its admin API.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::support::{Process, eventually, installed};

pub(super) const KEY: &str = "testkey";
pub(super) const SECRET: &str = "a-throwaway-secret-for-loopback-tests";
pub(super) const ROOM: &str = "plaza";

pub(super) struct Server {
    pub(super) address: SocketAddr,
    pub(super) udp_port: u16,
    /// Settings besides the usual ones, by section.
    settings: Value,
    process: Option<Process>,
}

impl Server {
    pub(super) fn start() -> Self {
        Self::start_with(json!({}))
    }

    pub(super) fn start_with(settings: Value) -> Self {
        let address = SocketAddr::from(([127, 0, 0, 1], free_port()));
        let mut server = Self { address, udp_port: free_port(), settings, process: None };
        server.restart();
        server
    }

    /// Ends the process with no word to its clients.
    pub(super) fn crash(&mut self) {
        self.process = None;
    }

    pub(super) fn restart(&mut self) {
        self.crash();
        // JSON is YAML. The TCP listener ignores `bind_addresses`, so it is off; and with no STUN
        // server named, clients would be handed public ones.
        let mut config = json!({
            "port": self.address.port(),
            "bind_addresses": ["127.0.0.1"],
            "keys": { KEY: SECRET },
            "rtc": {
                "node_ip": "127.0.0.1",
                "use_external_ip": false,
                "udp_port": self.udp_port,
                "tcp_port": 0,
                "enable_loopback_candidate": true,
                "ips": { "includes": ["127.0.0.1/32"] },
                "stun_servers": ["127.0.0.1:3478"],
            },
            "turn": { "enabled": false },
        });
        for (section, settings) in self.settings.as_object().unwrap() {
            config[section].as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        }
        let mut command = Command::new(installed("INTEROP_LIVEKIT_SERVER"));
        command.env_clear().arg("--config-body").arg(config.to_string());
        if std::env::var_os("INTEROP_VERBOSE").is_none() {
            command.stdout(Stdio::null()).stderr(Stdio::null());
        }
        self.process = Some(Process(command.spawn().unwrap()));
        eventually("the server to listen", || self.request("GET /", "", "").ok());
    }

    /// Sends a signal such as `STOP` to the process that this value started.
    pub(super) fn signal(&self, name: &str) {
        let id = self.process.as_ref().unwrap().0.id();
        let kill = format!("kill -s {name} {id}");
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub(super) fn admin(&self, method: &str, body: &Value) -> Value {
        let grants =
            json!({ "roomAdmin": true, "roomCreate": true, "roomList": true, "room": ROOM });
        let line = format!("POST /twirp/livekit.RoomService/{method}");
        let reply = self.request(&line, &sign("admin", &grants, 600), &body.to_string()).unwrap();
        assert!(reply.starts_with("HTTP/1.0 200"), "{reply}");
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    /// What the server knows of a participant.
    pub(super) fn participant(&self, identity: &str) -> Value {
        self.admin("GetParticipant", &json!({ "room": ROOM, "identity": identity }))
    }

    fn request(&self, line: &str, token: &str, body: &str) -> std::io::Result<String> {
        let mut stream = TcpStream::connect(self.address)?;
        let length = body.len();
        let head = format!("Content-Type: application/json\r\nContent-Length: {length}");
        write!(stream, "{line} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n{head}\r\n\r\n{body}")?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).map(|_| reply)
    }
}

/// The tests have a network to themselves. These ports lie below those that it hands out, so a
/// firewall rule for one of them never hits another test.
pub(super) fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(10_000);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A token for [`ROOM`] that expires this many seconds from now.
pub(super) fn token(identity: &str, seconds: i64) -> String {
    token_for(ROOM, identity, seconds)
}

pub(super) fn token_for(room: &str, identity: &str, seconds: i64) -> String {
    let grants = json!({ "roomJoin": true, "room": room, "canUpdateOwnMetadata": true });
    sign(identity, &grants, seconds)
}

fn sign(identity: &str, grants: &Value, seconds: i64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64;
    let claims = json!({ "iss": KEY, "sub": identity, "exp": now + seconds, "video": grants });
    let parts = [json!({ "alg": "HS256", "typ": "JWT" }), claims];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mac =
        Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(&signed);
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(mac.finalize().into_bytes()))
}
