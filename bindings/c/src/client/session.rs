//! Who is signed in, and in which realm.

use std::collections::VecDeque;
use std::ffi::c_char;
use std::path::Path;

use pulse_client::{
    AuthChain, Client, Destination, Identity, Profile, Realm, Secret, SignError, Ticket, identity,
};

use super::address::{PulseAddress, read_address};
use super::peers::read_profile;
use super::{PulseClient, ask, call, call_holding, parse, tell};
use crate::memory::{Out, optional_text, text};
use crate::status::{Failure, Outcome, PulseStatus};

/// Numbers for the requests that await a signature. The oldest is forgotten, like one that timed out.
#[derive(Default)]
pub(super) struct Tickets {
    issued: i64,
    open: VecDeque<(i64, Ticket)>,
}

impl Tickets {
    const MAX_OPEN: usize = 256;

    pub(super) fn issue(&mut self, ticket: Ticket) -> i64 {
        if self.open.len() == Self::MAX_OPEN {
            self.open.pop_front();
        }
        self.issued += 1;
        self.open.push_back((self.issued, ticket));
        self.issued
    }

    fn redeem(&mut self, number: i64) -> Option<Ticket> {
        let index = self.open.iter().position(|&(open, _)| open == number)?;
        self.open.remove(index).map(|(_, ticket)| ticket)
    }
}

/// Signs in as a guest with this name. With an `identity_path` the guest is kept in that file, and
/// is the same on the next run; with null it is a new one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_sign_in_guest(
    client: *mut PulseClient,
    name: *const c_char,
    identity_path: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        let profile = Profile::new(text(name, "name")?);
        let guest = match optional_text(identity_path, "identity_path")? {
            Some(path) => identity::load_or_create(Path::new(path)).map_err(Failure::system)?,
            None => identity::guest()?,
        };
        client.sign_in(now, guest);
        client.set_profile(now, profile).map_err(Failure::invalid)
    })
}

/// Signs in with the `AuthIdentity` JSON of Decentraland's sign-in. The client then signs for itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_sign_in(
    client: *mut PulseClient,
    identity_json: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        let identity = Identity::from_json(text(identity_json, "identity_json")?);
        client.sign_in(now, identity.map_err(Failure::invalid)?);
        Ok(())
    })
}

/// Signs in with a key that is held elsewhere. Answer each `PULSE_EVENT_KIND_SIGNATURE_NEEDED`
/// within 10 s; a ws-room allows only 1 s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_sign_in_external(
    client: *mut PulseClient,
    address: *const PulseAddress,
) -> PulseStatus {
    call(client, |client, now| read_address(address).map(|it| client.sign_in_external(now, it)))
}

fn answer(
    client: *mut PulseClient,
    ticket: i64,
    read: impl FnOnce() -> Outcome<Result<AuthChain, SignError>>,
) -> PulseStatus {
    call_holding(client, |client, now, held| {
        let answer = read()?;
        Ok(held.tickets.redeem(ticket).map(|ticket| client.handle_signature(now, ticket, answer)))
    })
}

/// Answers a request for a signature with the auth chain's JSON. A ticket that is not open gives
/// `PULSE_STATUS_EMPTY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_handle_signature(
    client: *mut PulseClient,
    ticket: i64,
    chain_json: *const c_char,
) -> PulseStatus {
    answer(client, ticket, || {
        AuthChain::from_json(text(chain_json, "chain_json")?).map(Ok).map_err(Failure::invalid)
    })
}

/// Answers a request for a signature with no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_refuse_signature(
    client: *mut PulseClient,
    ticket: i64,
    reason: *const c_char,
) -> PulseStatus {
    answer(client, ticket, || Ok(Err(SignError::new(text(reason, "reason")?))))
}

/// Leaves Pulse and every room until the next sign-in.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_sign_out(client: *mut PulseClient) -> PulseStatus {
    tell(client, Client::sign_out)
}

/// Writes our own wallet, or returns `PULSE_STATUS_EMPTY` while nobody is signed in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_address(
    client: *mut PulseClient,
    address: *mut PulseAddress,
) -> PulseStatus {
    ask(client, |client, _| {
        let out = Out::new(address, "address")?;
        Ok(client.address().map(|address| out.set(address.into())))
    })
}

/// Sets our profile from its JSON, as a profile service or another client writes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_set_profile(
    client: *mut PulseClient,
    json: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        client.set_profile(now, read_profile(json)?).map_err(Failure::invalid)
    })
}

/// Sets the metadata that others in a LiveKit room see with us.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_set_room_metadata(
    client: *mut PulseClient,
    metadata: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        text(metadata, "metadata").map(|metadata| client.set_room_metadata(now, metadata))
    })
}

/// Goes to a realm: a URL, which brings its rooms, or a bare name, which is Pulse alone.
/// `password` is a world's, or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_join(
    client: *mut PulseClient,
    realm: *const c_char,
    password: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        let destination: Destination = match optional_text(password, "password")? {
            Some(password) => {
                let realm = Realm::from_url(text(realm, "realm")?).map_err(Failure::invalid)?;
                realm.with_password(Secret::new(password)).into()
            }
            None => parse(realm, "realm")?,
        };
        client.join(now, destination);
        Ok(())
    })
}

/// Leaves the realm. We neither see nor are seen until the next join.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_leave(client: *mut PulseClient) -> PulseStatus {
    tell(client, Client::leave)
}

/// Leaves every room until the hold is released, as while loading. Pulse stays.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_hold(client: *mut PulseClient) -> PulseStatus {
    tell(client, Client::hold)
}

/// Ends a hold.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_release_hold(client: *mut PulseClient) -> PulseStatus {
    tell(client, Client::release_hold)
}

/// Tries at once whatever has given up or is waiting. It never takes the session from another device.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_retry(client: *mut PulseClient) -> PulseStatus {
    tell(client, Client::retry)
}

/// Says that the application is back in the foreground, so that a stale connection of our own is
/// not taken for another device.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_handle_foreground(client: *mut PulseClient) -> PulseStatus {
    tell(client, Client::handle_foreground)
}

/// Connects again after the session has ended. That ends it on any other device, so ask the user.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_reclaim_session(client: *mut PulseClient) -> PulseStatus {
    tell(client, Client::reclaim_session)
}
