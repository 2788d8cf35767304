//! The threaded client: making one, freeing it, and the way in for every other call.

mod address;
mod avatars;
mod events;
mod messages;
mod peers;
mod scenes;
mod services;
mod session;
mod settings;
#[cfg(feature = "voice")]
pub(crate) mod voice;

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Mutex;

use pulse_client::{
    BackgroundClient, Client, ClientGuard, Discovery, Error, Flags, GameClient, Instant, SendError,
    Settings, clock,
};

use self::events::Pending;
use self::session::Tickets;
use crate::handle::{Table, lock};
use crate::memory::{self, Options, optional_text, text};
use crate::status::{Failure, Outcome, PulseStatus, choose, guard};

pub(crate) static CLIENTS: Table<PulseClient> = Table::new("client");

/// A multiplayer client. It runs on a thread of its own, so it stays connected while a game stalls.
pub struct PulseClient {
    background: BackgroundClient,
    held: Mutex<Held>,
    #[cfg(feature = "voice")]
    voice: Option<pulse_client::Voice>,
}

/// What has left the client and has yet to reach the caller, or to come back from it.
#[derive(Default)]
struct Held {
    /// An event that did not fit its buffer.
    event: Option<Pending>,
    /// For each running scene, a batch that did not fit its buffer, or else an empty one.
    batches: BTreeMap<String, Vec<u8>>,
    tickets: Tickets,
}

/// Which of a realm's services a client finds by itself.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulseDiscovery {
    /// Its rooms, the Pulse server that it names, and Decentraland's services for its own realms.
    Public = 0,
    /// Its rooms, and the Pulse server that it names.
    Realm = 1,
    /// Only its rooms.
    Off = 2,
}

/// What is fixed when a client is made. Zero it, set `size`, then set what differs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PulseClientOptions {
    /// The `sizeof` of this struct.
    size: usize,
    /// The deeplink that the application was started with.
    launch_link: *const c_char,
    /// A Pulse server as `HOST:PORT`, in place of the realm's.
    pulse_server: *const c_char,
    /// The name to announce to Pulse, in place of the realm's.
    pulse_realm: *const c_char,
    /// The deployment, such as `org` or `comms::zone,org`.
    dclenv: *const c_char,
    /// The URL at which to ask for scene rooms.
    gatekeeper: *const c_char,
    /// A `PulseDiscovery`.
    discovery: u32,
    /// 1 to send and hear voice.
    voice: u32,
}

// SAFETY: it starts with its size, and holds only numbers and raw pointers.
unsafe impl Options for PulseClientOptions {}

impl PulseClient {
    unsafe fn new(options: PulseClientOptions) -> Outcome<Self> {
        let mut flags = Flags::default();
        flags.pulse_server = parse_optional(options.pulse_server, "pulse_server")?;
        flags.pulse_realm = parse_optional(options.pulse_realm, "pulse_realm")?;
        flags.dclenv = parse_optional(options.dclenv, "dclenv")?;
        let mut settings = Settings::default().with_flags(flags);
        if let Some(link) = parse_optional(options.launch_link, "launch_link")? {
            settings = settings.with_launch_link(&link);
        }
        let discoveries = [
            (PulseDiscovery::Public, Discovery::Public),
            (PulseDiscovery::Realm, Discovery::Realm),
            (PulseDiscovery::Off, Discovery::Off),
        ];
        let discovery = choose("PulseDiscovery", options.discovery, |it| it as u32, discoveries)?;
        let mut builder = GameClient::builder(settings).configure(|core| core.discovery(discovery));
        if let Some(gatekeeper) = parse_optional(options.gatekeeper, "gatekeeper")? {
            builder = builder.configure(|core| core.gatekeeper(gatekeeper));
        }
        if options.voice != 0 && !cfg!(feature = "voice") {
            return Err(Failure::new(PulseStatus::Unsupported, "this build has no voice"));
        }
        let client = builder.build()?;
        Ok(Self {
            #[cfg(feature = "voice")]
            voice: (options.voice != 0).then(|| client.voice()),
            background: client.spawn()?,
            held: Mutex::default(),
        })
    }
}

/// Makes a client that has yet to sign in and join a realm. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_new(
    options: *const PulseClientOptions,
    client: *mut *mut PulseClient,
) -> PulseStatus {
    guard(|| CLIENTS.create(client, || PulseClient::new(memory::options(options)?)))
}

/// Tells the servers goodbye and ends the client's thread. It blocks for up to two seconds if a
/// room is slow to close.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_free(client: *mut PulseClient) -> PulseStatus {
    guard(|| CLIENTS.free(client))
}

/// The body of an exported function that needs only the client and the time.
fn call<T: Into<PulseStatus>>(
    handle: *mut PulseClient,
    body: impl FnOnce(&mut Client, Instant) -> Outcome<T>,
) -> PulseStatus {
    call_holding(handle, |client, now, _| body(client, now))
}

/// Like [`call`], for what cannot fail.
fn tell(handle: *mut PulseClient, body: impl FnOnce(&mut Client, Instant)) -> PulseStatus {
    call(handle, |client, now| {
        body(client, now);
        Ok(())
    })
}

fn call_holding<T: Into<PulseStatus>>(
    handle: *mut PulseClient,
    body: impl FnOnce(&mut ClientGuard<'_>, Instant, &mut Held) -> Outcome<T>,
) -> PulseStatus {
    guard(|| {
        let object = CLIENTS.get(handle)?;
        let mut held = lock(&object.held)?;
        body(&mut object.background.lock(), clock::now(), &mut held)
    })
}

/// Like [`call`], for what changes nothing and so need not wake the client's thread.
fn ask<T: Into<PulseStatus>>(
    handle: *mut PulseClient,
    body: impl FnOnce(&Client, Instant) -> Outcome<T>,
) -> PulseStatus {
    guard(|| {
        let object = CLIENTS.get(handle)?;
        let _unpoisoned = lock(&object.held)?;
        body(&object.background.lock(), clock::now())
    })
}

unsafe fn parse<T: FromStr<Err: Display>>(pointer: *const c_char, name: &str) -> Outcome<T> {
    text(pointer, name)?.parse().map_err(|error| Failure::invalid(format!("`{name}`: {error}")))
}

unsafe fn parse_optional<T: FromStr<Err: Display>>(
    pointer: *const c_char,
    name: &str,
) -> Outcome<Option<T>> {
    let is_given = optional_text(pointer, name)?.is_some_and(|text| !text.is_empty());
    is_given.then(|| parse(pointer, name)).transpose()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Realm(_) | Error::Profile(_) => Self::invalid(error),
            _ => Self::system(error),
        }
    }
}

impl From<SendError> for Failure {
    fn from(error: SendError) -> Self {
        let status = match error {
            SendError::Packet(_) => PulseStatus::InvalidArgument,
            SendError::Backlog | SendError::TooFast => PulseStatus::Busy,
            _ => PulseStatus::NotConnected,
        };
        Self::new(status, error)
    }
}
