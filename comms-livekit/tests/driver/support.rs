//! Waiting for inputs, and servers on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Child;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use comms_livekit::RoomDriver;
use pulse_core::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use pulse_core::text::Secret;

pub(crate) const ID: ConnectionId = ConnectionId::new(1);
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

/// A new driver that has been given this command.
pub(crate) fn start(command: RoomCommand) -> RoomDriver {
    start_with(RoomDriver::builder(), command)
}

pub(crate) fn start_with(builder: comms_livekit::Builder, command: RoomCommand) -> RoomDriver {
    let mut driver = builder.build().unwrap();
    driver.handle_command(ID, command);
    driver
}

pub(crate) fn get(url: String) -> RoomCommand {
    RoomCommand::Http { method: "GET", url, headers: Vec::new() }
}

pub(crate) fn open_socket(address: SocketAddr) -> RoomCommand {
    RoomCommand::OpenSocket { url: format!("ws://{address}"), subprotocol: "" }
}

pub(crate) fn join_room(address: SocketAddr, token: &str) -> RoomCommand {
    RoomCommand::JoinRoom { url: format!("ws://{address}"), token: Secret::new(token) }
}

#[track_caller]
pub(crate) fn next(driver: &mut RoomDriver) -> RoomInput {
    loop {
        if let Some((_, input)) = driver.poll_input() {
            return input;
        }
        assert!(driver.wait(TIMEOUT), "no input came");
    }
}

#[track_caller]
pub(crate) fn failure(driver: &mut RoomDriver) -> String {
    match next(driver) {
        RoomInput::Failed(cause) => cause,
        other => panic!("expected a failure, got {other:?}"),
    }
}

/// Calls `check` until it gives something.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs `script` on a thread with a listener of its own.
pub(crate) fn listen<T: Send + 'static>(
    script: impl FnOnce(TcpListener) -> T + Send + 'static,
) -> (SocketAddr, JoinHandle<T>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (listener.local_addr().unwrap(), std::thread::spawn(move || script(listener)))
}

/// Runs `script` on a thread with the first connection to a listener of its own.
pub(crate) fn serve<T: Send + 'static>(
    script: impl FnOnce(TcpStream) -> T + Send + 'static,
) -> (SocketAddr, JoinHandle<T>) {
    listen(|listener| script(accept(&listener)))
}

pub(crate) fn accept(listener: &TcpListener) -> TcpStream {
    let (stream, _) = listener.accept().unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream
}

/// Reads a request, answers it, and returns its head.
pub(crate) fn answer(stream: &mut (impl Read + Write), reply: &[u8]) -> String {
    let lines = BufReader::new(&mut *stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    // A client that has had enough hangs up first.
    _ = stream.write_all(reply);
    head.join("\n")
}

/// Where `cargo xtask interop` installed something.
pub(crate) fn installed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is set by `cargo xtask interop`"))
}

/// A program that is killed when this is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
