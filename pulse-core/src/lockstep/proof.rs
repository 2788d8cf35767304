//! Proving knowledge of the cluster secret without sending it.

use std::fmt;
use std::hash::Hasher;

use siphasher::sip::SipHasher24;

/// A SipHash-2-4 key derived from the secret.
#[derive(Clone, Copy)]
pub(super) struct Key([u64; 2]);

/// Part of each proof, so that one end's proof cannot be echoed as the other's.
#[derive(Clone, Copy)]
pub(super) enum Prover {
    Leader = 1,
    Follower = 2,
}

/// The fresh numbers of one handshake, which make its proofs useless in any other.
#[derive(Clone, Copy, Debug)]
pub(super) struct Nonces {
    pub(super) leader: u64,
    pub(super) follower: u64,
}

/// Makes nonces as a keyed hash of a counter, so that seeing some does not reveal the next.
#[derive(Debug)]
pub(super) struct NonceSource {
    key: Key,
    issued: u64,
}

impl NonceSource {
    pub(super) fn new(seed: u64) -> Self {
        Self { key: Key([seed, 0]), issued: 0 }
    }

    pub(super) fn issue(&mut self) -> u64 {
        self.issued += 1;
        sip_hash(self.key.0, &[&self.issued.to_le_bytes()])
    }
}

impl Key {
    pub(super) fn new(secret: &str) -> Self {
        Self([1, 2].map(|half| sip_hash([half, 0], &[secret.as_bytes()])))
    }

    pub(super) fn prove(self, prover: Prover, nonces: Nonces, node: &str) -> u64 {
        let (leader, follower) = (nonces.leader.to_le_bytes(), nonces.follower.to_le_bytes());
        sip_hash(self.0, &[&[prover as u8], &leader, &follower, node.as_bytes()])
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

fn sip_hash(key: [u64; 2], parts: &[&[u8]]) -> u64 {
    let mut hasher = SipHasher24::new_with_keys(key[0], key[1]);
    parts.iter().for_each(|part| hasher.write(part));
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_siphash_2_4() {
        // The standard test vector: key 00..0f, message 00..0e.
        let key = [0x0706_0504_0302_0100, 0x0f0e_0d0c_0b0a_0908];
        let message: Vec<u8> = (0..15).collect();
        assert_eq!(sip_hash(key, &[&message[..3], &message[3..]]), 0xa129_ca61_49be_45e5);
    }

    #[test]
    #[expect(deprecated, reason = "version 0.1.0 made its proofs with this hasher")]
    fn proofs_are_those_of_protocol_version_1() {
        let hash = |key: [u64; 2], message: &[u8]| {
            let mut hasher = std::hash::SipHasher::new_with_keys(key[0], key[1]);
            hasher.write(message);
            hasher.finish()
        };
        let key = [hash([1, 0], b"open sesame"), hash([2, 0], b"open sesame")];
        let expected = hash(key, b"\x02\x07\0\0\0\0\0\0\0\x09\0\0\0\0\0\0\0front");
        let nonces = Nonces { leader: 7, follower: 9 };
        assert_eq!(Key::new("open sesame").prove(Prover::Follower, nonces, "front"), expected);
    }

    #[test]
    fn nonces_repeat_only_with_the_seed() {
        let issue = |seed| {
            let mut source = NonceSource::new(seed);
            [source.issue(), source.issue()]
        };
        let ([a, b], [c, d]) = (issue(1), issue(2));
        assert_eq!(issue(1), [a, b]);
        assert_eq!(std::collections::BTreeSet::from([a, b, c, d]).len(), 4);
    }
}
