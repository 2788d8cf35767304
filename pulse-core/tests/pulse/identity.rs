use std::time::Duration;

use pulse_core::UnixTime;
use pulse_core::identity::{
    AuthChain, Identity, IdentityError, PrivateKey, SignedFetch, VerifyError,
};
use serde_json::{Value, json};

const NOW: UnixTime = UnixTime::from_millis(1_893_456_000_000);
const STORED_V1: &str = include_str!("../vectors/identity-v1.json");

fn cases(json: &str) -> Vec<Value> {
    let cases: Vec<Value> = serde_json::from_str(json).expect("an array");
    assert!(!cases.is_empty());
    cases
}

fn text<'a>(case: &'a Value, key: &str) -> &'a str {
    case[key].as_str().expect("a string")
}

fn time(case: &Value) -> UnixTime {
    UnixTime::from_millis(case["now_ms"].as_u64().expect("a number"))
}

fn key(name: &str) -> PrivateKey {
    let keys = cases(include_str!("../vectors/auth/keys.json"));
    let entry = keys.iter().find(|entry| entry["name"] == name).expect("a known key");
    let key = PrivateKey::from_hex(text(entry, "private_key")).expect("a valid key");
    assert_eq!(Ok(key.address()), text(entry, "address").parse());
    key
}

#[test]
fn signatures_equal_those_of_dcl_crypto() {
    for case in cases(include_str!("../vectors/auth/signatures.json")) {
        assert_eq!(key(text(&case, "key")).sign(text(&case, "message")), case["signature"]);
    }
}

#[test]
fn verdicts_equal_those_of_dcl_crypto() {
    for case in cases(include_str!("../vectors/auth/chains.json")) {
        let verdict = AuthChain::from_json(&case["chain"].to_string())
            .and_then(|chain| chain.verify(text(&case, "expected_payload"), time(&case)));
        let owner = verdict.clone().ok().map(|owner| owner.to_string());
        assert_eq!(owner.as_deref(), case["owner"].as_str(), "{}: {verdict:?}", case["name"]);
    }
}

#[test]
fn our_chain_equals_the_one_dcl_crypto_builds() {
    let chains = cases(include_str!("../vectors/auth/chains.json"));
    let case = chains.iter().find(|case| case["name"] == "lower-case addresses").unwrap();
    let identity =
        Identity::delegate(&key("owner"), key("ephemeral"), NOW + Duration::from_secs(86_400));
    let ours = identity.sign(text(case, "expected_payload")).to_json();
    assert_eq!(ours.parse::<Value>().unwrap(), case["chain"]);
}

#[test]
fn signed_requests_get_the_verdicts_of_the_current_middleware() {
    for case in cases(include_str!("../vectors/auth/signed-fetch.json")) {
        let headers = case["headers"].as_object().unwrap();
        let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_str().unwrap()));
        let verdict =
            SignedFetch::verify(text(&case, "method"), text(&case, "path"), headers, time(&case));
        assert_eq!(case["new_verifier_with_fallback"]["ok"], verdict.is_ok(), "{}", case["name"]);
    }
}

#[test]
fn metadata_is_written_in_the_form_that_every_verifier_accepts() {
    let requests = cases(include_str!("../vectors/auth/signed-fetch.json"));
    let (plain, escaped) = (&requests[1], &requests[2]);
    let metadata = text(&plain["headers"], "x-identity-metadata");
    let request = SignedFetch::new("POST", "/get-scene-adapter", metadata, NOW);
    assert_eq!(request.payload(), escaped["signed_payload"]);

    let awkward = "{\"Näme\":\"\\\\U \\\"Q\\\" \\u00C9 😀\",\n\"n\":1E3}";
    let request = SignedFetch::new("GET", "/", awkward, NOW);
    assert!(request.payload().is_ascii() && request.payload() == request.payload().to_lowercase());
    let headers = request.headers(&Identity::guest([1; 32], NOW).sign(request.payload()));
    let sent = &headers.last().unwrap().1;
    assert_eq!(sent.parse::<Value>().unwrap(), awkward.parse::<Value>().unwrap());
}

#[test]
fn the_connect_signature_verifies_for_a_minute() {
    let (guest, request) = (Identity::guest([1; 32], NOW), SignedFetch::connect(NOW));
    assert_eq!(request.payload(), "connect:/:1893456000000:{}");
    let json = request.headers_json(&guest.sign(request.payload()));
    let verify =
        |late| SignedFetch::verify_connect(json.as_bytes(), NOW + Duration::from_secs(late));
    assert_eq!(verify(60).unwrap().address, guest.address());
    assert_eq!(verify(61), Err(VerifyError::ClockSkew(Duration::from_secs(61))));
}

#[test]
fn a_stored_identity_of_format_1_opens_and_signs() {
    for text in [STORED_V1.to_owned(), format!("\u{feff}{}", STORED_V1.replace('\n', "\r\n"))] {
        let identity = Identity::from_json(&text).unwrap();
        assert_eq!(identity.sign("x").verify("x", NOW), Ok(key("owner").address()));
        assert_eq!(identity.expires(), NOW + Duration::from_secs(86_400));
        assert_eq!(identity.to_json(), STORED_V1);
    }
    let guest = Identity::guest([2; 32], NOW);
    let stored = Identity::from_json(&guest.to_json()).unwrap();
    assert_eq!((stored.address(), stored.is_guest()), (guest.address(), true));
}

#[test]
fn a_bad_identity_is_named_without_showing_its_key() {
    let with = |pointer: &str, value: Value| {
        let mut stored: Value = STORED_V1.parse().unwrap();
        *stored.pointer_mut(pointer).unwrap() = value;
        Identity::from_json(&stored.to_string()).unwrap_err()
    };
    assert_eq!(with("/version", json!(2)), IdentityError::Version(2));
    assert_eq!(with("/ephemeralIdentity/privateKey", json!("0x12")), IdentityError::Key);
    let stranger = with("/ephemeralIdentity/privateKey", json!("33".repeat(32)));
    assert_eq!(stranger, IdentityError::NotDelegated(key("other").address()));
    assert!(matches!(
        with("/ephemeralIdentity", json!("22".repeat(32))),
        IdentityError::Shape { .. }
    ));
    assert!(matches!(
        Identity::from_json(&STORED_V1[..40]),
        Err(IdentityError::Syntax { line: 4, .. })
    ));

    let identity = Identity::from_json(STORED_V1).unwrap();
    assert!(!format!("{identity:?}").contains("2222"));
}

#[test]
fn an_identity_opens_however_its_version_is_written_or_the_error_names_the_cause() {
    use pulse_core::identity::IdentityError;
    let stored = include_str!("../vectors/identity-v1.json");
    let with = |version: &str| {
        let text = stored.replace("\"version\": 1", &format!("\"version\": {version}"));
        Identity::from_json(&text).map(|identity| identity.to_json())
    };
    for version in ["\"1\"", "1.0", "\" 1.0 \""] {
        assert_eq!(with(version), Ok(with("1").unwrap()), "{version}");
    }
    assert_eq!(with("\"2\""), Err(IdentityError::Version(2)));
    for version in ["\"one\"", "1.5", "-1", "[1]"] {
        assert_eq!(with(version), Err(IdentityError::VersionType), "{version}");
    }
    assert_eq!(Identity::from_json("\u{feff} \r\n").err(), Some(IdentityError::Empty));
}
