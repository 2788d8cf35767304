//! How the program makes its clients.

use std::time::Duration;

use pulse_client::{
    Builder, Client, Destination, Discovery, Endpoint, Event, GameClient, Instant, Part, Profile,
    RoomError, RoomEvent, Settings, clock, identity,
};

use crate::failure::{Failure, Outcome};

/// A client that uses the Pulse server that a realm names, and never a public one by itself.
pub(crate) fn builder(settings: Settings) -> Builder {
    GameClient::builder(settings).configure(|client| client.discovery(Discovery::Realm))
}

/// A new guest on its way to `realm`. It dials when first polled.
pub(crate) fn guest(
    name: &str,
    realm: &Destination,
    pulse_server: Option<&Endpoint>,
) -> Outcome<GameClient> {
    let settings =
        pulse_server.into_iter().cloned().fold(Settings::default(), Settings::with_pulse_server);
    let mut client = builder(settings).build().map_err(Failure::job)?;
    client.sign_in(clock::now(), identity::guest()?);
    client.set_profile(clock::now(), Profile::new(name)).map_err(Failure::job)?;
    client.join(clock::now(), realm.clone());
    Ok(client)
}

/// What to tell the user about [`Event::ApprovalNeeded`].
pub(crate) fn approval_hint(server: &Endpoint) -> String {
    format!(
        "the realm names a Pulse server on another host, which is not dialled; \
         to use it, pass --pulse-server {server}"
    )
}

/// Asks often for a realm that cannot be reached at first. A script starts its server and its
/// clients together, and the client's own pause of 5 s would outlast a short run.
pub(crate) struct StartupRetry {
    ends: Instant,
    due: Option<Instant>,
    has_failed: bool,
}

impl StartupRetry {
    /// How long a realm is given to come up.
    pub(crate) const PERIOD: Duration = Duration::from_secs(10);
    const INTERVAL: Duration = Duration::from_millis(200);

    pub(crate) fn new(now: Instant) -> Self {
        Self { ends: now + Self::PERIOD, due: None, has_failed: false }
    }

    /// Returns whether the event only repeats the first failure, so is not worth showing.
    pub(crate) fn handle_event(&mut self, now: Instant, event: &Event) -> bool {
        let is_unreachable = matches!(
            event,
            Event::Room(RoomEvent::Failed {
                part: Part::About,
                error: RoomError::Connection(_),
                ..
            })
        );
        if !is_unreachable || self.ends <= now {
            return false;
        }
        self.due = Some(now + Self::INTERVAL);
        std::mem::replace(&mut self.has_failed, true)
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant, client: &mut Client) {
        if self.due.take_if(|due| *due <= now).is_some() && client.session_end().is_none() {
            client.retry(now);
        }
    }
}
