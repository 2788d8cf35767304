//! What a signature proves, and that nothing else does.

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::Index;
use pulse_core::UnixTime;
use pulse_core::identity::{AuthChain, Identity, PrivateKey, SignedFetch, VerifyError};
use serde_json::Value;

const NOW: UnixTime = UnixTime::from_millis(1_800_000_000_000);

fn key() -> impl Strategy<Value = PrivateKey> {
    any::<[u8; 32]>().prop_filter_map("not a key", |bytes| PrivateKey::from_bytes(&bytes))
}

/// A guest, or a wallet whose delegation lasts from a minute to ten years.
fn identity() -> impl Strategy<Value = Identity> {
    let wallet = (key(), key(), 61_000..315_000_000_000u64).prop_map(|(wallet, key, millis)| {
        Identity::delegate(&wallet, key, NOW + Duration::from_millis(millis))
    });
    prop_oneof![any::<[u8; 32]>().prop_map(|entropy| Identity::guest(entropy, NOW)), wallet]
}

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(any::<char>(), 0..40).prop_map(String::from_iter)
}

fn links(chain: &AuthChain) -> Vec<Value> {
    serde_json::from_str(&chain.to_json()).expect("an array")
}

fn verify(links: &[Value], payload: &str) -> Result<pulse_core::Address, VerifyError> {
    AuthChain::from_json(&Value::from(links).to_string())?.verify(payload, NOW)
}

proptest! {
    #![proptest_config(super::config(48))]

    #[test]
    fn a_chain_proves_its_own_text_until_the_millisecond_that_it_expires(
        me in identity(), payload in text(), other in text(),
    ) {
        let chain = AuthChain::from_json(&me.sign(&payload).to_json()).unwrap();
        let last_moment = UnixTime::from_millis(me.expires().as_millis() - 1);
        prop_assert_eq!(chain.verify(&payload, last_moment), Ok(me.address()));
        prop_assert_eq!(chain.verify(&payload, me.expires()), Err(VerifyError::Expired(1)));
        prop_assert_eq!(chain.verify(&other, NOW).is_ok(), other == payload);
    }

    #[test]
    fn a_chain_with_one_digit_changed_proves_nothing(
        me in identity(), payload in text(), which in any::<Index>(), step in 1..10u8,
    ) {
        let honest = links(&me.sign(&payload));
        for (link, field) in [(0, "payload"), (1, "payload"), (1, "signature"), (2, "signature")] {
            let mut bytes = honest[link][field].as_str().unwrap().as_bytes().to_vec();
            let digits: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at].is_ascii_digit()).collect();
            let digit = &mut bytes[*which.get(&digits)];
            *digit = b'0' + (*digit - b'0' + step) % 10;
            let mut altered = honest.clone();
            altered[link][field] = String::from_utf8(bytes).unwrap().into();
            prop_assert!(verify(&altered, &payload).is_err(), "{field} of link {link}");
        }
    }

    #[test]
    fn links_of_two_wallets_prove_something_only_in_their_own_chains(
        wallets in [identity(), identity()],
        picks in prop::collection::vec(prop::collection::vec(0..6usize, 1..5), 8),
    ) {
        let all: Vec<_> = wallets.iter().flat_map(|wallet| links(&wallet.sign("text"))).collect();
        let in_place = (0..8).map(|bits| (0..3).map(|link| link + 3 * (bits >> link & 1)).collect());
        for pick in picks.into_iter().chain(in_place) {
            let owner = [[0, 1, 2], [3, 4, 5]].iter().position(|own| pick == own);
            let chain: Vec<_> = pick.iter().map(|&link| all[link].clone()).collect();
            prop_assert_eq!(verify(&chain, "text").ok(), owner.map(|owner| wallets[owner].address()));
        }
    }

    #[test]
    fn a_stored_identity_is_the_same_identity(me in identity(), payload in text()) {
        let stored = Identity::from_json(&me.to_json()).unwrap();
        let facts = |it: &Identity| (it.address(), it.expires(), it.is_guest(), it.sign(&payload));
        prop_assert_eq!(facts(&stored), facts(&me));
    }

    #[test]
    fn a_damaged_identity_file_is_refused_without_showing_its_key(
        me in identity(), cut in any::<Index>(), length in 1..40usize,
    ) {
        let json = me.to_json();
        let stored: Value = json.parse().unwrap();
        let secret = &stored["ephemeralIdentity"]["privateKey"].as_str().unwrap()[2..];
        let cut = cut.index(json.trim_end().len());
        prop_assert!(Identity::from_json(&json[..cut]).is_err());
        // A hole may fall in what only a server checks, so the file may still open.
        let holed = format!("{}{}", &json[..cut], json.get(cut + length..).unwrap_or(""));
        let outcome = Identity::from_json(&holed);
        let shown = format!("{outcome:?} {:?}", outcome.as_ref().map_err(ToString::to_string));
        prop_assert!(!shown.contains(&secret[..16]) && !shown.contains(&secret[48..]));
    }

    #[test]
    fn a_signed_request_proves_its_path_and_metadata_for_a_minute_either_way(
        me in identity(),
        entries in prop::collection::btree_map(text(), text(), 0..4),
        skew in prop_oneof![-70_000..70_000i64, 59_999..60_002i64],
    ) {
        let metadata = Value::from_iter(entries);
        let request = SignedFetch::new("POST", "/Scene", &metadata.to_string(), NOW);
        let headers = request.headers(&me.sign(request.payload()));
        prop_assert!(headers.iter().all(|(_, value)| value.bytes().all(|byte| (b' '..=b'~').contains(&byte))));
        let verify = |method, path, now| {
            let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            SignedFetch::verify(method, path, headers, now)
        };

        let proved = verify("POST", "/scene", NOW).unwrap();
        prop_assert_eq!((proved.address, proved.metadata.parse::<Value>().unwrap()), (me.address(), metadata));
        prop_assert_eq!(verify("GET", "/scene", NOW), Err(VerifyError::WrongPayload));
        prop_assert_eq!(verify("POST", "/other", NOW), Err(VerifyError::WrongPayload));
        let then = UnixTime::from_millis(NOW.as_millis().saturating_add_signed(skew));
        prop_assert_eq!(verify("POST", "/scene", then).is_ok(), skew.abs() <= 60_000);
    }
}
