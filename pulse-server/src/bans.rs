//! The wallets that a relay turns away.

use std::collections::BTreeSet;
use std::str::FromStr;

use pulse_core::{Address, ParseAddressError};

/// A set of banned wallets.
///
/// As text it is one address a line, in any case. `#` starts a comment. Read a file with
/// [`pulse_core::text::read`].
///
/// ```
/// let bans: pulse_server::BanList = "0x00000000000000000000000000000000000a0001 # spam".parse()?;
/// assert_eq!(bans.len(), 1);
/// # Ok::<(), pulse_server::ParseBanListError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BanList(BTreeSet<Address>);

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
}

impl FromIterator<Address> for BanList {
    fn from_iter<I: IntoIterator<Item = Address>>(wallets: I) -> Self {
        Self(wallets.into_iter().collect())
    }
}

/// A line of a ban list is not an address.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ParseBanListError {
    line: usize,
    cause: ParseAddressError,
}

impl FromStr for BanList {
    type Err = ParseBanListError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A lone CR ends a line too, or a comment before it would swallow the bans after it.
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        lines
            .map(|line| line.split_once('#').map_or(line, |(entry, _)| entry).trim())
            .zip(1..)
            .filter(|(entry, _)| !entry.is_empty())
            .map(|(entry, line)| entry.parse().map_err(|cause| ParseBanListError { line, cause }))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WALLET: &str = "0x00000000000000000000000000000000000A0001";

    #[test]
    fn lists_load_however_they_were_saved() {
        for end in ["\n", "\r\n", "\r"] {
            let text = format!("\u{feff}# bans{end}{end} \t{WALLET} # spam{end}{WALLET}");
            assert_eq!(text.parse(), Ok(BanList::from_iter([WALLET.parse().unwrap()])));
        }
    }

    #[test]
    fn a_bad_entry_is_named_with_its_line() {
        let error = format!("{WALLET}\r\n\r\nbob").parse::<BanList>().unwrap_err();
        assert!(error.to_string().starts_with("line 3: \"bob\" is not a wallet address"));
    }
}
