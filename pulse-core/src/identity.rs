//! Who a player is, and how they prove it.
//!
//! A wallet signs once, delegating to a short-lived key. That key signs every later challenge,
//! and the [`AuthChain`] of both signatures is the proof.
//!
//! ```
//! use pulse_core::UnixTime;
//! use pulse_core::identity::Identity;
//!
//! let now = UnixTime::from_millis(1_800_000_000_000);
//! let guest = Identity::guest([7; 32], now); // use 32 random bytes
//! let proof = guest.sign("dcl-challenge");
//! assert_eq!(proof.verify("dcl-challenge", now), Ok(guest.address()));
//! ```
//!
//! The machines never sign. They emit a [`SignRequest`] and take the chain later, so the key may
//! live in an outside wallet. [`Identity`] is the signer for keys held in this process.

mod chain;
mod key;
mod request;
mod signed_fetch;
mod signer;

pub use chain::{AuthChain, VerifyError};
pub use key::PrivateKey;
pub(crate) use request::{Issuer, Tickets};
pub use request::{SignError, SignRequest, Ticket};
pub use signed_fetch::{SignedFetch, Verified};
pub use signer::{Identity, IdentityError};
