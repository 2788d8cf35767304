use std::io::Read;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use comms_livekit::{BuildError, RoomDriver};
use pulse_core::rooms::io::{RoomCommand, RoomInput};
use pulse_core::text::Secret;
use tokio_rustls::rustls;

use crate::support::{ID, answer, failure, get, next, serve, start, start_with};

fn asking_server_that_says(reply: Vec<u8>) -> RoomDriver {
    let (address, _) = serve(move |mut stream| answer(&mut stream, &reply));
    start(get(format!("http://{address}/about?access_token=hunter2")))
}

fn response(status: u16, retry_after: Option<u64>, body: &'static str) -> RoomInput {
    let retry_after = retry_after.map(Duration::from_secs);
    RoomInput::Response { status, retry_after, body: body.into() }
}

#[test]
fn a_post_carries_its_headers_and_any_status_is_an_answer() {
    let reply = b"HTTP/1.1 429 Slow Down\r\nRetry-After: 7\r\nContent-Length: 2\r\n\r\n{}";
    let (address, server) = serve(|mut stream| answer(&mut stream, reply));
    let headers = vec![("x-identity-timestamp".into(), Secret::new("17"))];
    let url = format!("http://{address}/comms?x=1");
    let mut driver = start(RoomCommand::Http { method: "POST", url, headers });

    assert_eq!(next(&mut driver), response(429, Some(7), "{}"));
    let head = server.join().unwrap();
    let host = format!("host: {address}");
    for line in ["POST /comms?x=1 HTTP/1.1", &host, "x-identity-timestamp: 17", "content-length: 0"]
    {
        assert!(head.lines().any(|sent| sent == line), "{line} is not in {head}");
    }
}

#[test]
fn every_framing_of_a_body_is_read_and_a_redirect_is_not_followed() {
    for (reply, expected) in [
        ("200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n", (200, "ab")),
        ("200 OK\r\nRetry-After: tomorrow\r\n\r\nuntil closed", (200, "until closed")),
        ("302 Found\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n", (302, "")),
    ] {
        let mut driver = asking_server_that_says(format!("HTTP/1.1 {reply}").into());
        assert_eq!(next(&mut driver), response(expected.0, None, expected.1));
    }
}

#[test]
fn huge_and_malformed_replies_fail_without_quoting_the_token() {
    let huge = "x".repeat((1 << 20) + 1);
    for (reply, cause) in [
        (format!("HTTP/1.1 200 OK\r\n\r\n{huge}"), "more than 1048576 bytes"),
        (format!("HTTP/1.1 200 OK\r\nPadding: {huge}\r\n\r\n"), "too large"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort".into(), "broke"),
        ("hunter2 is not HTTP\r\n\r\n".into(), "broke"),
        (String::new(), "broke"),
    ] {
        let text = failure(&mut asking_server_that_says(reply.into()));
        assert!(text.starts_with("127.0.0.1:") && text.contains(cause), "{text}");
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[test]
fn a_header_cannot_smuggle_another() {
    let (address, _server) = serve(drop);
    let headers = vec![("x-identity-metadata".into(), Secret::new("hunter2\r\nHost: other"))];
    let url = format!("http://{address}");
    let text = failure(&mut start(RoomCommand::Http { method: "POST", url, headers }));
    assert!(text.contains("header") && !text.contains("hunter2"), "{text}");
}

#[test]
fn a_body_that_never_ends_times_out() {
    let (address, _) = serve(|mut stream| {
        answer(&mut stream, b"HTTP/1.1 200 OK\r\n\r\nand then");
        stream.read(&mut [0])
    });
    let impatient = RoomDriver::builder().timeout(Duration::from_millis(200));
    let text = failure(&mut start_with(impatient, get(format!("http://{address}"))));
    assert!(text.ends_with("timed out after 200ms"), "{text}");
}

#[test]
fn closing_hangs_up_and_reports_nothing() {
    let (asked, was_asked) = std::sync::mpsc::channel();
    let (address, server) = serve(move |mut stream| {
        asked.send(answer(&mut stream, b"")).unwrap();
        stream.read(&mut [0]).unwrap()
    });
    let mut driver = start(get(format!("http://{address}")));
    was_asked.recv().unwrap();
    driver.handle_command(ID, RoomCommand::Close);
    assert_eq!(server.join().unwrap(), 0);
    assert_eq!(driver.poll_input(), None);
}

/// A server with a new self-signed certificate for `name`, and that certificate.
fn serve_tls(name: &str) -> (SocketAddr, Vec<u8>) {
    let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let key = made.signing_key.serialize_der().try_into().unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|b| b.with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key));
    let connection = rustls::ServerConnection::new(Arc::new(config.unwrap())).unwrap();
    let (address, _) = serve(|tcp| {
        let reply = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nsealed";
        answer(&mut rustls::StreamOwned::new(connection, tcp), reply)
    });
    (address, made.cert.der().to_vec())
}

#[test]
fn tls_needs_a_trusted_certificate_for_the_right_name() {
    let (address, root) = serve_tls("127.0.0.1");
    let trusting = RoomDriver::builder().trust_root(root);
    let mut driver = start_with(trusting, get(format!("https://{address}")));
    assert_eq!(next(&mut driver), response(200, None, "sealed"));

    let (address, _) = serve_tls("127.0.0.1");
    let text = failure(&mut start(get(format!("https://{address}"))));
    assert!(text.contains("TLS failed") && text.contains("UnknownIssuer"), "{text}");

    let (address, root) = serve_tls("other.example");
    let trusting = RoomDriver::builder().trust_root(root);
    let text = failure(&mut start_with(trusting, get(format!("https://{address}"))));
    assert!(text.contains("not valid for name"), "{text}");
    // The process's default is the host program's to choose.
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}

#[test]
fn a_root_that_is_no_certificate_is_refused() {
    let built = RoomDriver::builder().trust_root("-----BEGIN CERTIFICATE-----").build();
    assert!(matches!(built, Err(BuildError::Certificate(_))));
}
