//! What the program offers to browsers. Real ones are in `bindings/web/test`.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::{Running, Serving, finish};

fn ask(host: &str, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
    write!(stream, "{request} HTTP/1.1\r\nHost: {host}\r\nOrigin: https://game.test\r\n\r\n")
        .unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn the_web_demo_names_the_command_that_builds_its_page_and_then_serves_it() {
    let folder = tempfile::tempdir().unwrap();
    let words =
        ["demo", "--web", "--bots=0", "--seconds=30", "--assets", folder.path().to_str().unwrap()];
    let (status, stdout, stderr) = finish(&words);
    assert_eq!((status, stdout.as_str()), (Some(1), ""));
    assert!(stderr.contains("Run `cargo xtask web`"), "{stderr}");

    for name in ["index.html", "main.js", "style.css", "pulse.wasm"] {
        std::fs::write(folder.path().join(name), name).unwrap();
    }
    let mut demo = Running::start(&words);
    let url = demo.lines.next().unwrap().unwrap();
    let host = url.strip_prefix("http://").unwrap().strip_suffix('/').unwrap();
    assert!(ask(host, "GET /?name=Ada").ends_with("index.html"));
    assert!(ask(host, "GET /pulse.wasm").contains("content-type: application/wasm"));
    assert!(ask(host, "GET /about").contains(r#""pulseWebTransport":"https://127.0.0.1:"#));
}

#[test]
fn any_origin_may_use_the_realm_but_not_the_metrics() {
    let url = "https://relay.test:443/pulse";
    let server = Serving::start(&["--webtransport=0", "--public-webtransport", url]);
    for (request, status, is_allowed) in [
        ("GET /about", "200", true),
        ("OPTIONS /get-scene-adapter", "204", true),
        ("POST /get-scene-adapter", "401", true),
        ("OPTIONS /lambdas/profiles", "204", true),
        ("GET /metrics", "200", false),
    ] {
        let answer = ask(&server.http, request);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{request}: {answer}");
        assert_eq!(answer.contains("access-control-allow-origin: *"), is_allowed, "{request}");
    }
    assert!(server.get("/about").contains(url));
}

#[test]
fn a_missing_certificate_is_named_before_anything_is_served() {
    let files = ["--tls-cert=no-chain.pem", "--tls-key=no-key.pem"];
    let (status, stdout, stderr) =
        finish(&["serve", "--bind=0", "--webtransport=0", files[0], files[1]]);
    assert_eq!((status, stdout.as_str()), (Some(2), ""));
    assert!(stderr.contains("no-chain.pem"), "{stderr}");
}
