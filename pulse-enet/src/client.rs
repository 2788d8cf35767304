//! A [`Client`] on ENet, polled by the caller.

use std::fmt;
use std::io;
use std::ops::{Deref, DerefMut};

use pulse_core::decoder::TraceEntry;
use pulse_core::identity::Identity;
use pulse_core::link::{Endpoint, LinkId, LinkInput};
use pulse_core::settings::Settings;
use pulse_core::{Client, ClientBuilder, Destination, Instant};

use crate::{BackgroundClient, Polled, Transport, Waiter, clock, identity};

/// A [`Client`] joined to an ENet [`Transport`] and the system's clocks. It dereferences to the
/// client, and nothing in it blocks. See the [crate's front page](crate) for its loop.
///
/// This is Pulse alone. `pulse-client` adds a realm's rooms to the same turn.
///
/// It talks only while [polled](Self::poll). If frames may stall for seconds, [`spawn`](Self::spawn)
/// it instead. Dropping it tells the server goodbye.
#[derive(Debug)]
pub struct PulseClient {
    client: Client,
    transport: Transport,
    recorder: Option<Recorder>,
}

impl PulseClient {
    /// A new guest, heading for `realm` on the server at `endpoint`.
    pub fn guest(endpoint: Endpoint, realm: Destination) -> io::Result<Self> {
        Self::connect(endpoint, identity::guest()?, realm)
    }

    /// `identity`, heading for `realm` on the server at `endpoint`. It dials when first polled.
    pub fn connect(endpoint: Endpoint, identity: Identity, realm: Destination) -> io::Result<Self> {
        let mut this = Self::new(Client::builder(Settings::default().with_pulse_server(endpoint)))?;
        this.sign_in(clock::now(), identity);
        this.join(clock::now(), realm);
        Ok(this)
    }

    /// A client that has yet to sign in and join a realm. It fails only if the system has no
    /// random numbers.
    pub fn new(builder: ClientBuilder) -> io::Result<Self> {
        let seed = getrandom::u64().map_err(io::Error::other)?;
        let client = builder.build(clock::now(), clock::wall_clock(), seed);
        Ok(Self { client, transport: Transport::new(), recorder: None })
    }

    /// Uses a transport with other settings. Call it before the first poll.
    #[must_use]
    pub fn with_transport(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// Hands everything that the server sends to `sink`, as the lines of a trace.
    #[must_use]
    pub fn with_recorder(self, sink: impl FnMut(TraceEntry) + Send + 'static) -> Self {
        Self { recorder: Some(Recorder { sink: Box::new(sink), start: None, link: None }), ..self }
    }

    /// Receives, runs the timers and sends. Call it once a frame. Returns the time, for the
    /// frame's other calls.
    pub fn poll(&mut self) -> Instant {
        let now = clock::now();
        self.receive(now);
        self.client.handle_timeout(now);
        self.transmit(now);
        now
    }

    /// The first step of [`Self::poll`]: hands the client the calendar time and what has arrived.
    pub fn receive(&mut self, now: Instant) {
        self.client.set_wall_clock(clock::wall_clock());
        self.transport.poll(|link, input| {
            if let Some(recorder) = &mut self.recorder {
                recorder.record(now, link, input);
            }
            self.client.handle_link(now, link, input);
        });
    }

    /// The last step of [`Self::poll`]: sends what the client has for Pulse.
    pub fn transmit(&mut self, now: Instant) {
        while let Some(command) = self.client.poll_link_command(now) {
            self.transport.handle_command(command);
        }
        self.transport.flush();
        if let Some(recorder) = &mut self.recorder {
            recorder.follow(now, self.client.session().connection().link());
        }
    }

    /// When to poll again even if no datagram comes.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.client.poll_timeout().into_iter().chain(self.transport.poll_timeout()).min()
    }

    /// See [`Transport::notify`].
    pub fn notify(&mut self, waiter: &Waiter, key: usize) -> io::Result<()> {
        self.transport.notify(waiter, key)
    }

    /// Moves the polling to a thread named `pulse-enet`.
    pub fn spawn(mut self) -> io::Result<BackgroundClient> {
        let waiter = Waiter::new()?;
        self.notify(&waiter, 0)?;
        BackgroundClient::spawn("pulse-enet", self, waiter)
    }
}

impl Polled for PulseClient {
    fn turn(&mut self) -> Option<Instant> {
        self.poll();
        self.poll_timeout()
    }
}

impl Deref for PulseClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for PulseClient {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

struct Recorder {
    sink: Box<dyn FnMut(TraceEntry) + Send>,
    start: Option<Instant>,
    /// The link whose messages are being recorded.
    link: Option<LinkId>,
}

impl Recorder {
    fn record(&mut self, now: Instant, link: LinkId, input: LinkInput<'_>) {
        if let LinkInput::Message { delivery, bytes } = input {
            self.link = Some(link);
            (self.sink)(TraceEntry::message(now - *self.start.get_or_insert(now), delivery, bytes));
        }
    }

    fn follow(&mut self, now: Instant, open: Option<LinkId>) {
        if self.link.take_if(|recorded| Some(*recorded) != open).is_some() {
            (self.sink)(TraceEntry::link_ended(now - self.start.unwrap_or(now)));
        }
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}
