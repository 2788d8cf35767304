//! What only the dialing end keeps: which datagrams are for this attempt, and what they confirm.

use std::time::Duration;

use pulse_core::Instant;

use crate::wire;

#[derive(Debug)]
pub(super) struct Attempt {
    connect_id: u32,
    /// The session bits of the server's datagrams, once it has answered.
    session: Option<u16>,
    /// The server has acknowledged a datagram that was sent no earlier than anything before this.
    pub(super) confirmed_until: Instant,
}

impl Attempt {
    pub(super) fn new(now: Instant, connect_id: u32) -> Self {
        Self { connect_id, session: None, confirmed_until: now }
    }

    /// Whether a datagram in the stock dialect belongs to this attempt and not to an earlier one.
    ///
    /// Until the server has answered, ENet would act on anything: another attempt's answer or
    /// disconnect ends the dial, and its acknowledgements stop the request from being repeated.
    pub(super) fn admit(&mut self, datagram: &[u8]) -> bool {
        let session = wire::u16_at(datagram, 0).map(|header| header & wire::SESSION);
        let answer = wire::commands(datagram).find(|command| command.kind == wire::VERIFY_CONNECT);
        match answer.map(|answer| answer.connect_id() == Some(self.connect_id)) {
            Some(true) => self.session = self.session.or(session),
            Some(false) => return false,
            None => {}
        }
        self.session == session
    }

    /// Notes the acknowledgements of an admitted datagram. `enet_time` is ENet's name for `now`.
    pub(super) fn note_acknowledgements(&mut self, now: Instant, enet_time: u64, datagram: &[u8]) {
        // ENet counts whole milliseconds, so the one that it names is confirmed to its end.
        let next_millisecond = now.since_start().as_millis() as u64 + 1;
        for sent in wire::commands(datagram).filter_map(|command| command.acknowledged_time()) {
            let age = (enet_time as u16).wrapping_sub(sent);
            let until = Duration::from_millis(next_millisecond.saturating_sub(age.into()));
            self.confirmed_until = self.confirmed_until.max(Instant::from_start(until));
        }
    }
}
