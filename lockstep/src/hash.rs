//! A hash that is the same on every machine.

/// Hashes an application's state for desync detection.
///
/// The algorithm is 64-bit FNV-1a over little-endian bytes. Unlike the standard library's hashers,
/// it gives the same result on every platform and in every release. It is not cryptographic.
///
/// ```
/// let hash = lockstep::StateHasher::new().u64(7).floats(&[0.5, 1.0]).bytes(b"door open").finish();
/// assert_ne!(hash, lockstep::StateHasher::new().finish());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct StateHasher(u64);

impl StateHasher {
    /// The hash of nothing.
    pub const fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    /// Goes on from what another hasher [finished](Self::finish) with.
    pub const fn resume(hash: u64) -> Self {
        Self(hash)
    }

    /// Adds bytes, without their length.
    pub fn bytes(self, bytes: &[u8]) -> Self {
        let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.iter().fold(self.0, mix))
    }

    pub(crate) fn text(self, text: &str) -> Self {
        self.u64(text.len() as u64).bytes(text.as_bytes())
    }

    /// Adds an integer.
    pub fn u64(self, value: u64) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    /// Adds floats by their bits, so `0.0` and `-0.0` differ.
    pub fn floats(self, values: &[f32]) -> Self {
        values.iter().fold(self, |hasher, value| hasher.bytes(&value.to_le_bytes()))
    }

    /// The hash of all that was added.
    pub const fn finish(self) -> u64 {
        self.0
    }
}

impl Default for StateHasher {
    fn default() -> Self {
        Self::new()
    }
}
