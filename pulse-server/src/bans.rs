//! The wallets that a relay turns away.

mod file;
mod parse;

use std::collections::BTreeSet;
use std::sync::Arc;

use pulse_core::Address;

pub use self::file::{BanFile, BanFileError};
pub use self::parse::ParseBanListError;

/// A set of banned wallets.
///
/// As text it is one address a line, in any case, or a table that a spreadsheet saved. `#` starts
/// a comment. [`BanFile`] reads a file and follows its changes. Clones share their memory.
///
/// ```
/// let bans: pulse_server::BanList = "0x00000000000000000000000000000000000a0001 # spam".parse()?;
/// assert_eq!(bans.len(), 1);
/// # Ok::<(), pulse_server::ParseBanListError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BanList(Arc<BTreeSet<Address>>);

impl BanList {
    /// Whether this wallet is banned.
    pub fn contains(&self, wallet: Address) -> bool {
        self.0.contains(&wallet)
    }

    /// How many wallets are banned.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether nobody is banned.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The banned wallets, in order.
    pub fn iter(&self) -> impl Iterator<Item = Address> {
        self.0.iter().copied()
    }
}

impl FromIterator<Address> for BanList {
    fn from_iter<I: IntoIterator<Item = Address>>(wallets: I) -> Self {
        Self(Arc::new(wallets.into_iter().collect()))
    }
}
