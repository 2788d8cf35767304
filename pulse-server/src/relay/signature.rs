//! A handshake's signature check, as a piece of work that any thread can do.

use std::fmt;

use pulse_core::identity::SignedFetch;
use pulse_core::{Bytes, UnixTime};

use super::Slot;
use super::admission::SessionId;

/// Matches a result to the handshake that asked for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket {
    pub(super) slot: Slot,
    pub(super) number: u64,
}

/// A signature to check, from [`Relay::poll_signature_check`](crate::Relay::poll_signature_check).
#[must_use = "the client waits for the result"]
pub struct SignatureCheck {
    pub(super) ticket: Ticket,
    pub(super) auth_chain: Bytes,
    pub(super) received_at: UnixTime,
}

impl SignatureCheck {
    /// Does the check, which takes a few hundred microseconds.
    pub fn run(self) -> CheckedSignature {
        let outcome = SignedFetch::verify_connect(&self.auth_chain, self.received_at)
            .map(|proof| SessionId { wallet: proof.address, signed_at: proof.timestamp })
            .map_err(|error| error.to_string());
        CheckedSignature { ticket: self.ticket, outcome }
    }
}

impl fmt::Debug for SignatureCheck {
    // The chain holds signatures, which must not reach a log.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignatureCheck").field("ticket", &self.ticket).finish_non_exhaustive()
    }
}

/// The result of a [`SignatureCheck`], for [`Relay::handle_signature`](crate::Relay::handle_signature).
#[derive(Debug)]
#[must_use = "the client waits for the result"]
pub struct CheckedSignature {
    pub(super) ticket: Ticket,
    /// An error is the reason to give the client.
    pub(super) outcome: Result<SessionId, String>,
}
