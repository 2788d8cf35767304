//! Who is signed in, and what belongs to that wallet.

use crate::Address;
use crate::identity::Identity;
use crate::profile::Profile;

/// What the application has said of the player.
#[derive(Debug, Default)]
pub(super) struct PlayerData {
    pub(super) profile: Option<Profile>,
    pub(super) room_metadata: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Account {
    address: Option<Address>,
    /// `None` when the application signs.
    signer: Option<Identity>,
    /// The data of the wallet that is signed in or, while none is, of whichever comes next.
    pub(super) data: PlayerData,
    /// The data of the wallet that signed out, in case the same one signs in again.
    signed_out: Option<(Address, PlayerData)>,
}

impl Account {
    /// Signs in, out or over to another wallet.
    pub(super) fn change(&mut self, address: Option<Address>, signer: Option<Identity>) {
        if let Some(before) = self.address.filter(|&before| Some(before) != address) {
            self.signed_out = Some((before, std::mem::take(&mut self.data)));
        }
        if let Some((owner, earlier)) = self.signed_out.take_if(|_| address.is_some())
            && Some(owner) == address
        {
            self.data.profile = self.data.profile.take().or(earlier.profile);
            self.data.room_metadata = self.data.room_metadata.take().or(earlier.room_metadata);
        }
        (self.address, self.signer) = (address, signer);
    }

    pub(super) fn address(&self) -> Option<Address> {
        self.address
    }

    pub(super) fn signer(&self) -> Option<&Identity> {
        self.signer.as_ref()
    }

    pub(super) fn is_guest(&self) -> bool {
        self.signer.as_ref().is_some_and(Identity::is_guest)
    }

    /// A profile as others get it. Without one the player is unnamed, at version 0.
    pub(super) fn published(&self, profile: Option<&Profile>) -> Profile {
        let mut published = profile.cloned().unwrap_or_else(|| Profile::new(""));
        published.version = profile.map_or(0, |profile| profile.version);
        published.is_guest |= self.is_guest();
        published
    }
}
