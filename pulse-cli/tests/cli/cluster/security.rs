//! Each way of signing in to NATS, and TLS. All keys are made by the tests.

use std::io::{BufRead, BufReader};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::nats::Nats;
use super::{join, next_to_join, relay, two_relays};
use crate::operating::{metric, signal};

fn write(folder: &TempDir, name: &str, text: &str) -> String {
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    path.to_str().unwrap().to_owned()
}

/// Players meet through relays with these settings, and the fullest log does not show `secret`.
#[track_caller]
fn is_admitted(url: &str, flags: &[&str], secret: &str) {
    let mut relays = two_relays(url, &[&["-vvv"], flags].concat());
    let stderr = relays[0].child.stderr.take().unwrap();
    let log = std::thread::spawn(|| std::io::read_to_string(stderr).unwrap());
    let [mut observer, _subject] = relays.each_ref().map(|relay| join(relay, &[]));
    next_to_join(&mut observer);
    signal(&relays[0].child, "TERM");
    let log = log.join().unwrap();
    assert!(log.contains("connected to NATS") && !log.contains(secret), "{log}");
}

/// A relay with these settings stays out, says why, and serves on.
#[track_caller]
fn is_refused(url: &str, flags: &[&str], cause: &str) {
    let mut relay = relay(url, flags);
    let line = BufReader::new(relay.child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(line.contains("cannot connect to NATS") && line.contains(cause), "{line}");
    assert_eq!(metric(&relay.url(), "cluster_connected"), 0.0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_password_or_a_token_in_the_url() {
    let nats = Nats::start(
        "authorization { users: [{ user: ann, password: 'sesame/@1', \
         permissions: { publish: 'pulse.>', subscribe: 'pulse.>' } }] }",
    );
    is_admitted(&format!("nats://ann:sesame%2F%401@{}", nats.address()), &[], "sesame");
    is_refused(&format!("nats://ann:wrong@{}", nats.address()), &[], "authorization violation");

    let nats = Nats::start("authorization { token: sesame }");
    is_admitted(&format!("sesame@{}", nats.address()), &[], "sesame");
    is_refused(&nats.url, &[], "authorization violation");
}

#[test]
#[ignore = "needs nats-server"]
fn an_nkey_seed() {
    let (folder, user) = (tempfile::tempdir().unwrap(), KeyPair::new_user());
    let nats =
        Nats::start(&format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key()));
    let seed = user.seed().unwrap();
    is_admitted(&nats.url, &["--nats-creds", &write(&folder, "seed", &format!("{seed}\n"))], &seed);
    let other = write(&folder, "other", &KeyPair::new_user().seed().unwrap());
    is_refused(&nats.url, &["--nats-creds", &other], "authorization violation");
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    nats["version"] = 2.into();
    let claims = json!({ "iss": issuer.public_key(), "sub": subject.public_key(), "nats": nats });
    let parts = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
#[ignore = "needs nats-server"]
fn a_creds_file_also_as_windows_saves_it() {
    let (operator, account) = (KeyPair::new_operator(), KeyPair::new_account());
    let limits = json!({ "subs": -1, "data": -1, "payload": -1, "conn": -1 });
    let nats = Nats::start(&format!(
        "operator: '{}'\nresolver: MEMORY\nresolver_preload: {{ {}: '{}' }}",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "limits": limits })),
    ));
    let (folder, user) = (tempfile::tempdir().unwrap(), KeyPair::new_user());
    let seed = user.seed().unwrap();
    let creds = |issuer| {
        let token =
            jwt(issuer, &user, json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 }));
        let block =
            |name, text| format!("-----BEGIN {name}-----\r\n{text}\r\n------END {name}------\r\n");
        let blocks = [block("NATS USER JWT", &token), block("USER NKEY SEED", &seed)];
        write(&folder, "relay.creds", &format!("\u{feff}{}", blocks.join("\r\n")))
    };
    is_admitted(&nats.url, &["--nats-creds", &creds(&account)], &seed);
    let stranger = KeyPair::new_account();
    is_refused(&nats.url, &["--nats-creds", &creds(&stranger)], "authorization violation");
}

#[test]
#[ignore = "needs nats-server"]
fn tls_with_a_private_authority_and_a_client_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test authority");
    let authority =
        CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let leaf =
        CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority);
    let (ca, cert) =
        (write(&folder, "ca", &authority.pem()), write(&folder, "cert", &leaf.unwrap().pem()));
    let secret = key.serialize_pem();
    let (key, secret) = (write(&folder, "key", &secret), secret.lines().nth(1).unwrap());
    let files = format!("cert_file: '{cert}', key_file: '{key}', ca_file: '{ca}'");

    let nats = Nats::start(&format!("tls {{ {files}, timeout: 20 }}"));
    is_admitted(&nats.url, &["--nats-ca", &ca], secret);
    is_refused(&nats.url, &[], "UnknownIssuer");

    let nats = Nats::start(&format!("tls {{ {files}, timeout: 20, verify: true }}"));
    is_admitted(&nats.url, &["--nats-ca", &ca, "--nats-cert", &cert, "--nats-key", &key], secret);
    is_refused(&nats.url, &["--nats-ca", &ca], "");

    // Once TLS is asked for, a server without it is not spoken to.
    let plain = Nats::start("");
    is_refused(&plain.url, &["--nats-ca", &ca], "");
    is_refused(&format!("tls://{}", plain.address()), &[], "");
}
