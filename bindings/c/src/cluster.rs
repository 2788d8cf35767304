//! Lockstep: nodes, the bundle, layouts and projection.

pub(crate) mod bundle;
mod events;
mod follower;
pub(crate) mod layout;
mod leader;
pub(crate) mod node;
mod options;
mod projection;

use lockstep::StateHasher;

use crate::memory::{Out, read, slice};
use crate::status::{PulseStatus, guard};

/// The hash of nothing, to start from.
#[unsafe(no_mangle)]
pub extern "C" fn lockstep_hash_start() -> u64 {
    StateHasher::new().finish()
}

/// Adds bytes to `hash`. The result is the same on every platform and in every release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lockstep_hash_bytes(
    hash: *mut u64,
    bytes: *const u8,
    size: usize,
) -> PulseStatus {
    guard(|| {
        let hasher = StateHasher::resume(read(hash, "hash")?).bytes(slice(bytes, size, "bytes")?);
        Out::new(hash, "hash")?.set(hasher.finish());
        Ok(())
    })
}
