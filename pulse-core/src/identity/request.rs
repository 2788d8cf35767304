//! Signing as a request and a later answer.

/// Matches an answer to its [`SignRequest`]. An answer to an abandoned request is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    issuer: Issuer,
    number: u64,
}

/// Keeps the tickets of different machines apart, so that an answer can be offered to all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Issuer {
    Pulse,
    Rooms,
}

/// Asks for an auth chain that ends in a given text.
#[derive(Clone, PartialEq, Eq)]
pub struct SignRequest {
    ticket: Ticket,
    payload: String,
}

impl SignRequest {
    /// Hand this back with the answer.
    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// The text to sign, exactly as it is.
    pub fn payload(&self) -> &str {
        &self.payload
    }
}

impl std::fmt::Debug for SignRequest {
    /// The payload may hold a world's password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SignRequest").field("ticket", &self.ticket).finish_non_exhaustive()
    }
}

/// The signer could not or would not sign.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the signer failed: {0}")]
pub struct SignError(String);

impl SignError {
    /// A failure with the signer's own explanation.
    pub fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}

/// Numbers one machine's requests.
#[derive(Debug)]
pub(crate) struct Tickets {
    last: Ticket,
}

impl Tickets {
    pub(crate) fn new(issuer: Issuer) -> Self {
        Self { last: Ticket { issuer, number: 0 } }
    }

    pub(crate) fn request(&mut self, payload: impl Into<String>) -> SignRequest {
        self.last.number += 1;
        SignRequest { ticket: self.last, payload: payload.into() }
    }
}
