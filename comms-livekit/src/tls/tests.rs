//! Our provider as the client, and the one that comes with rustls as the server.

use std::io::{Read, Write};

use rcgen::{CertificateParams, KeyPair};
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::{
    ClientConnection, Connection, ServerConfig, ServerConnection, SignatureAlgorithm,
    SupportedCipherSuite,
};

use super::*;

fn key(algorithm: &'static rcgen::SignatureAlgorithm) -> KeyPair {
    KeyPair::generate_for(algorithm).unwrap()
}

/// A client and a server that have finished their handshake.
fn connect(server: CryptoProvider, key: &KeyPair) -> [Connection; 2] {
    let certificate =
        CertificateParams::new(["realm.test".into()]).unwrap().self_signed(key).unwrap();
    let client = client_config(vec![certificate.der().to_vec()]).unwrap();
    let server = ServerConfig::builder_with_provider(server.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    let mut client =
        ClientConnection::new(client.into(), "realm.test".try_into().unwrap()).unwrap().into();
    let mut server = ServerConnection::new(server.unwrap().into()).unwrap().into();
    for _ in 0..3 {
        deliver(&output(&mut client), &mut server).unwrap();
        deliver(&output(&mut server), &mut client).unwrap();
    }
    assert!(!client.is_handshaking() && !server.is_handshaking());
    [client, server]
}

fn output(from: &mut Connection) -> Vec<u8> {
    let mut records = Vec::new();
    while from.wants_write() {
        from.write_tls(&mut records).unwrap();
    }
    records
}

/// Returns the plain text that the records held.
fn deliver(mut records: &[u8], to: &mut Connection) -> Result<Vec<u8>, Error> {
    let mut plain = Vec::new();
    while !records.is_empty() {
        to.read_tls(&mut records).unwrap();
        to.process_new_packets()?;
        // It ends with `WouldBlock`, as the connection stays open.
        _ = to.reader().read_to_end(&mut plain);
    }
    Ok(plain)
}

/// Runs `check` with a way to connect under each suite that we offer.
fn for_each_suite(check: impl Fn(&dyn Fn() -> [Connection; 2])) {
    let (ecdsa, rsa) = (key(&rcgen::PKCS_ECDSA_P256_SHA256), key(&rcgen::PKCS_RSA_SHA256));
    let theirs = default_provider().cipher_suites;
    assert_eq!(theirs.len(), suites::all().len());
    for suite in theirs {
        let takes_rsa = matches!(suite, SupportedCipherSuite::Tls12(_))
            && suite.usable_for_signature_algorithm(SignatureAlgorithm::RSA);
        let provider = CryptoProvider { cipher_suites: vec![suite], ..default_provider() };
        check(&|| connect(provider.clone(), if takes_rsa { &rsa } else { &ecdsa }));
    }
}

#[test]
fn every_suite_carries_several_records_each_way() {
    let text: Vec<u8> = (0..40_000u32).map(|n| (n % 251) as u8).collect();
    for_each_suite(|connect| {
        let [mut from, mut to] = connect();
        for _ in 0..2 {
            from.writer().write_all(&text).unwrap();
            assert!(deliver(&output(&mut from), &mut to).unwrap() == text);
            std::mem::swap(&mut from, &mut to);
        }
    });
}

#[test]
fn every_suite_refuses_a_record_that_is_altered_repeated_or_too_short() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        |record| record[5] ^= 1,
        |record| record[15] ^= 1,
        |record| *record.last_mut().unwrap() ^= 1,
        |record| record.extend(record.clone()),
        |record| *record = [&record[..3], &[0, 3, 1, 2, 3]].concat(),
    ];
    for_each_suite(|connect| {
        for damage in damages {
            let [mut client, mut server] = connect();
            server.writer().write_all(b"the realm's own words").unwrap();
            let mut record = output(&mut server);
            damage(&mut record);
            assert_eq!(deliver(&record, &mut client), Err(Error::DecryptError));
        }
    });
}

#[test]
fn every_group_and_kind_of_key_signs_in_under_both_versions() {
    let keys = [
        &rcgen::PKCS_ECDSA_P256_SHA256,
        &rcgen::PKCS_ECDSA_P384_SHA384,
        &rcgen::PKCS_ECDSA_P521_SHA512,
        &rcgen::PKCS_ED25519,
        &rcgen::PKCS_RSA_SHA384,
    ];
    for key in keys.map(key) {
        for (group, is_tls12) in key_exchange::GROUPS.iter().flat_map(|g| [(g, false), (g, true)]) {
            let mut server = default_provider();
            server.kx_groups.retain(|theirs| theirs.name() == group.name());
            server.cipher_suites.retain(|suite| suite.tls13().is_none() == is_tls12);
            let [client, _] = connect(server, &key);
            assert_eq!(client.negotiated_key_exchange_group().unwrap().name(), group.name());
        }
    }
}

#[test]
fn a_key_share_that_is_no_point_of_the_curve_is_refused() {
    for group in key_exchange::GROUPS {
        let length = group.start().unwrap().pub_key().len();
        let off_the_curve = [vec![4], vec![0; length - 1]].concat();
        let shares = [vec![], vec![0; length], vec![4; length + 1]];
        // Any 32 bytes but a few are a point of X25519.
        for share in shares.into_iter().chain((length > 32).then_some(off_the_curve)) {
            assert!(group.start().unwrap().complete(&share).is_err(), "{group:?} {share:?}");
        }
    }
}
