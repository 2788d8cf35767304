//! secp256k1 keys and Ethereum's `personal_sign`.

use std::fmt;

use k256::ecdsa::{RecoveryId, Signature, SigningKey, VerifyingKey};
use sha3::{Digest, Keccak256};

use crate::Address;

/// A secp256k1 private key. `Debug` shows only its address.
#[derive(Clone)]
pub struct PrivateKey(SigningKey);

impl PrivateKey {
    /// The key with this big-endian scalar, or `None` if that is zero or beyond the curve's order.
    pub fn from_bytes(bytes: &[u8; 32]) -> Option<Self> {
        SigningKey::from_slice(bytes).ok().map(Self)
    }

    /// The key written as 64 hex digits, with or without `0x`.
    pub fn from_hex(text: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.strip_prefix("0x").unwrap_or(text), &mut bytes).ok()?;
        Self::from_bytes(&bytes)
    }

    /// A valid key from any entropy; different labels give unrelated keys.
    pub(super) fn derive(entropy: &[u8; 32], label: &str) -> Self {
        let mut bytes = keccak(&[entropy, label.as_bytes()]);
        loop {
            match Self::from_bytes(&bytes) {
                Some(key) => return key,
                None => bytes = keccak(&[&bytes]),
            }
        }
    }

    /// The address that this key controls.
    pub fn address(&self) -> Address {
        address_of(self.0.verifying_key())
    }

    /// Signs `text` as a personal message: `0x`, then r, s and v in hex. It is deterministic.
    pub fn sign(&self, text: &str) -> String {
        let (signature, recovery) = self.0.sign_prehash_recoverable(&personal_hash(text));
        format!("0x{}{:02x}", hex::encode(signature.to_bytes()), 27 + recovery.to_byte())
    }

    pub(super) fn to_hex(&self) -> String {
        format!("0x{}", hex::encode(self.0.to_bytes()))
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PrivateKey(of {})", self.address())
    }
}

/// Who signed `text`, or `None` if the signature is malformed.
///
/// A high s and a recovery byte of 0 or 1 are accepted, because some wallets write them.
pub(super) fn recover(text: &str, signature: &str) -> Option<Address> {
    let mut bytes = [0; 65];
    hex::decode_to_slice(signature.strip_prefix("0x")?, &mut bytes).ok()?;
    let y_is_odd = match bytes[64] {
        0 | 27 => false,
        1 | 28 => true,
        _ => return None,
    };
    let given = Signature::from_slice(&bytes[..64]).ok()?;
    let low = given.normalize_s();
    let recovery = RecoveryId::new(y_is_odd ^ (low != given), false);
    let key = VerifyingKey::recover_from_prehash(&personal_hash(text), &low, recovery).ok()?;
    Some(address_of(&key))
}

fn personal_hash(text: &str) -> [u8; 32] {
    keccak(&[b"\x19Ethereum Signed Message:\n", text.len().to_string().as_bytes(), text.as_bytes()])
}

fn address_of(key: &VerifyingKey) -> Address {
    let hash = keccak(&[&key.to_sec1_point(false).as_bytes()[1..]]);
    Address::from_bytes(std::array::from_fn(|index| hash[12 + index]))
}

fn keccak(parts: &[&[u8]]) -> [u8; 32] {
    parts.iter().fold(Keccak256::new(), |hasher, part| hasher.chain_update(part)).finalize().into()
}
