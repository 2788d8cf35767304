//! Ephemeral key exchange on elliptic curves.

use aws_lc_rs::agreement::{self, Algorithm, PrivateKey, PublicKey, UnparsedPublicKey};
use tokio_rustls::rustls::crypto::{ActiveKeyExchange, SharedSecret, SupportedKxGroup};
use tokio_rustls::rustls::{Error, NamedGroup, PeerMisbehaved};

/// In order of preference.
pub(super) static GROUPS: [&dyn SupportedKxGroup; 3] = [
    &Group { name: NamedGroup::X25519, curve: &agreement::X25519 },
    &Group { name: NamedGroup::secp256r1, curve: &agreement::ECDH_P256 },
    &Group { name: NamedGroup::secp384r1, curve: &agreement::ECDH_P384 },
];

/// The first byte of an uncompressed point on a NIST curve.
const UNCOMPRESSED: u8 = 4;

#[derive(Clone, Copy, Debug)]
struct Group {
    name: NamedGroup,
    curve: &'static Algorithm,
}

impl SupportedKxGroup for Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let private =
            PrivateKey::generate(self.curve).map_err(|_| Error::FailedToGetRandomBytes)?;
        let public =
            private.compute_public_key().map_err(|error| Error::General(error.to_string()))?;
        Ok(Box::new(Exchange { group: *self, private, public }))
    }

    fn name(&self) -> NamedGroup {
        self.name
    }
}

struct Exchange {
    group: Group,
    private: PrivateKey,
    public: PublicKey,
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, share: &[u8]) -> Result<SharedSecret, Error> {
        let invalid = Error::from(PeerMisbehaved::InvalidKeyShare);
        // aws-lc reads several encodings of a key, of which TLS allows one (RFC 8446, 4.2.8.2).
        let is_well_formed = share.len() == self.pub_key().len()
            && (self.group.name == NamedGroup::X25519 || share[0] == UNCOMPRESSED);
        if !is_well_formed {
            return Err(invalid);
        }
        let theirs = UnparsedPublicKey::new(self.group.curve, share);
        agreement::agree(&self.private, theirs, invalid, |secret| Ok(secret.into()))
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        self.group.name
    }
}
