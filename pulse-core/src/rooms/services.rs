//! The services beside a realm's two rooms: profiles, the access check and private chat. Each fails
//! and retries on its own, so none delays another or the rooms.

mod access;
mod channel;
mod private_chat;
mod profiles;

use self::access::AccessChecks;
pub use self::access::SceneAccess;
pub use self::channel::{Channel, ChatPrivacy};
use self::private_chat::PrivateChat;
pub(crate) use self::profiles::Fetched;
use self::profiles::ProfileFetcher;
use super::connect::Connections;
use super::context::{Context, Input};
use super::desired::Desired;
use super::event::Part;
use super::status::RoomsStatus;
use crate::Instant;

#[derive(Debug, Default)]
pub(super) struct Services {
    profiles: ProfileFetcher,
    access: AccessChecks,
    chat: PrivateChat,
}

impl Services {
    pub(super) fn handle(&mut self, cx: &mut Context, rooms: &mut Connections, input: Input<'_>) {
        self.profiles.handle(cx, input);
        self.access.handle(cx, input);
        if let Err(kick) = self.chat.handle(cx, input) {
            rooms.stop(cx, kick);
        }
    }

    /// Starts what is wanted and due, and ends what is no longer wanted.
    pub(super) fn reconcile(
        &mut self,
        cx: &mut Context,
        desired: &Desired,
        rooms: &mut Connections,
    ) {
        self.profiles.send_due(cx);
        self.access.explain_kick(cx, desired, rooms);
        self.chat.reconcile(cx, desired, rooms);
    }

    /// Forgets refusals and cuts pauses short.
    pub(super) fn retry(&mut self) {
        self.profiles.retry();
        self.chat.retry();
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let deadlines = [self.profiles.deadline(), self.access.deadline(), self.chat.deadline()];
        deadlines.into_iter().flatten().min()
    }

    /// The parts whose latest attempt failed.
    pub(super) fn failing_parts(&self) -> impl Iterator<Item = Part> {
        let profiles = self.profiles.is_failing().then_some(Part::Profiles);
        profiles.into_iter().chain(self.chat.is_failing().then_some(Part::PrivateChat))
    }

    pub(super) fn describe(&self, status: &mut RoomsStatus) {
        self.profiles.describe(status);
        status.private_chat_state = self.chat.state();
    }
}
