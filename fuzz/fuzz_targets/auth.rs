//! Auth chains, handshake headers and identity files.
#![cfg_attr(fuzzing, no_main)]

use std::sync::LazyLock;

use pulse_core::Address;
use pulse_core::identity::{AuthChain, Identity, SignedFetch};
use pulse_fuzz::{TODAY, accepted, seeds};

pulse_fuzz::target!(vectors, check);

const CHALLENGE: &str = "dcl-0.k3v9x2m7qp";

/// The wallets that signed the vectors. A mutation that proves any other is a forgery.
static SIGNERS: LazyLock<Vec<Address>> = LazyLock::new(|| {
    let keys = seeds::rows("pulse-core/tests/vectors/auth/keys.json");
    keys.iter().filter_map(|key| key["address"].as_str()?.parse().ok()).collect()
});

fn vectors() -> impl Iterator<Item = Vec<u8>> {
    let column = |name: &str, key: &'static str| {
        let rows = seeds::rows(&format!("pulse-core/tests/vectors/auth/{name}.json"));
        rows.into_iter().map(move |row| row[key].to_string().into_bytes())
    };
    let identity = seeds::file("pulse-core/tests/vectors/identity-v1.json");
    column("chains", "chain").chain(column("signed-fetch", "headers")).chain([identity])
}

fn check(input: &[u8]) {
    if let Some(verified) = accepted(SignedFetch::verify_connect(input, TODAY)) {
        assert!(SIGNERS.contains(&verified.address), "forged {}", verified.address);
        assert!(verified.timestamp.abs_diff(TODAY) <= SignedFetch::MAX_CLOCK_SKEW);
    }
    let Ok(text) = str::from_utf8(input) else { return };
    if let Some(chain) = accepted(AuthChain::from_json(text)) {
        assert_eq!(AuthChain::from_json(&chain.to_json()).as_ref(), Ok(&chain));
        if let Some(wallet) = accepted(chain.verify(CHALLENGE, TODAY)) {
            assert!(SIGNERS.contains(&wallet), "forged {wallet}");
            assert!(chain.verify("another challenge", TODAY).is_err());
        }
    }
    if let Some(identity) = accepted(Identity::from_json(text)) {
        let stored = identity.to_json();
        assert_eq!(Identity::from_json(&stored).expect("it reads back").to_json(), stored);
    }
}
