//! The profiles that a realm's lambdas routes serve.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use pulse_core::profile::Profile;
use pulse_core::{Address, text};

/// About 20,000 ordinary profiles.
const MAX_FILE_BYTES: usize = 64 << 20;

/// Profiles by wallet, for a realm to serve as a catalyst does.
#[derive(Clone, Debug, Default)]
pub struct ProfileStore(BTreeMap<Address, Arc<str>>);

/// Why a file of profiles cannot be used. It names the file, and the entry if one is at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ProfileFileError(String);

impl ProfileStore {
    /// Reads a JSON file with one profile or a list of them, each naming its `ethAddress`. A saved
    /// answer of a catalyst's `/lambdas/profiles` is such a file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ProfileFileError> {
        let path = path.as_ref();
        let text = File::open(path)
            .map_err(|error| error.to_string())
            .and_then(|file| text::read(file, MAX_FILE_BYTES).map_err(|error| error.to_string()));
        let store = text.and_then(|text| Self::parse(&text));
        store.map_err(|cause| ProfileFileError(format!("{}: {cause}", path.display())))
    }

    fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("the file is empty; it should hold a JSON list of profiles".into());
        }
        let mut store = Self::default();
        let entries = Profile::list_from_json(text).map_err(|error| error.to_string())?;
        for (number, entry) in (1..).zip(entries) {
            let (owner, profile) = entry.map_err(|error| format!("entry {number}: {error}"))?;
            if store.0.contains_key(&owner) {
                return Err(format!("entry {number}: a second profile for {owner}"));
            }
            store.insert(owner, &profile);
        }
        Ok(store)
    }

    /// Adds or replaces a wallet's profile.
    pub fn insert(&mut self, owner: Address, profile: &Profile) {
        self.0.insert(owner, profile.to_json(owner).into());
    }

    /// A wallet's profile, wrapped as the service wraps it. Nothing here has a deployment time.
    pub(super) fn entry(&self, owner: Address) -> Option<String> {
        self.0.get(&owner).map(|json| format!(r#"{{"timestamp":0,"avatars":[{json}]}}"#))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADA: Address = Address::from_bytes([0xad; 20]);

    #[test]
    fn a_file_holds_one_profile_or_a_list_with_or_without_the_services_wrapping() {
        let bare = format!(r#"{{"name":"Ada","ethAddress":"{}"}}"#, ADA.to_string().to_uppercase());
        let wrapped = format!(r#"{{"avatars":[{bare}]}}"#);
        for text in [&bare, &wrapped, &format!("[{bare}]"), &format!("\r\n[ {wrapped} ]\r\n")] {
            let entry = ProfileStore::parse(text).unwrap().entry(ADA).unwrap();
            assert_eq!(Profile::from_json(&entry).unwrap().name, "Ada", "{text}");
        }
    }

    #[test]
    fn a_file_that_cannot_be_used_names_the_entry_and_the_cause() {
        let ada = format!(r#"{{"name":"Ada","ethAddress":"{ADA}"}}"#);
        for (text, cause) in [
            (" \n".to_owned(), "the file is empty"),
            (format!(r#"[{ada},{{"name":"Bo"}}]"#), "entry 2: the profile has no ethAddress"),
            (format!("[{ada},{ada}]"), "entry 2: a second profile for 0xadad"),
            (format!("[{ada},\n]"), "trailing comma at line 2"),
        ] {
            let error = ProfileStore::parse(&text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
