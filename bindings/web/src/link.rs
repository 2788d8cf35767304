//! The Pulse transport: the core's framing on the WebTransport session of `js/link.js`.

use std::time::Duration;

use pulse_core::link::framing::{DatagramWriter, FrameReader, FramingError, write_frame};
use pulse_core::link::{Delivery, Endpoint, LinkCommand, LinkId, LinkInput};
use pulse_core::{Client, Instant};
use wasm_bindgen::prelude::*;

use crate::background::Bell;

// The kinds of record, as in `js/link.js`.
const DATAGRAM: u8 = 0;
const STREAM: u8 = 1;
const CONNECTED: u8 = 2;
const CLOSED: u8 = 3;
const ROUND_TRIP: u8 = 5;

#[wasm_bindgen(module = "/js/link.js")]
extern "C" {
    #[derive(Debug)]
    type Link;
    #[wasm_bindgen(constructor)]
    fn new(bell: &Bell, url: &str, hashes: Vec<String>, about_url: Option<&str>) -> Link;
    #[wasm_bindgen(method, js_name = unreadBytes)]
    fn unread_bytes(this: &Link) -> usize;
    #[wasm_bindgen(method, js_name = readInto)]
    fn read_into(this: &Link, target: &mut [u8]);
    #[wasm_bindgen(method, js_name = sendFrame)]
    fn send_frame(this: &Link, frame: &[u8]);
    #[wasm_bindgen(method, js_name = sendDatagram)]
    fn send_datagram(this: &Link, datagram: &[u8]);
    #[wasm_bindgen(method)]
    fn close(this: &Link);
}

#[derive(Debug)]
pub(crate) struct Transport {
    certificate_hashes: Vec<String>,
    session: Option<Session>,
    buffer: Vec<u8>,
}

#[derive(Debug)]
struct Session {
    id: LinkId,
    link: Link,
    frames: FrameReader,
    datagrams: DatagramWriter,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.link.close();
    }
}

impl Transport {
    pub(crate) fn new(certificate_hashes: Vec<String>) -> Self {
        Self { certificate_hashes, session: None, buffer: Vec::new() }
    }

    pub(crate) fn receive(&mut self, client: &mut Client, now: Instant) {
        let Some(Session { id, link, frames, .. }) = &mut self.session else { return };
        let unread = link.unread_bytes();
        if unread == 0 {
            return;
        }
        self.buffer.resize(unread, 0);
        link.read_into(&mut self.buffer);
        let outcome =
            read_records(&self.buffer, frames, |input| client.handle_link(now, *id, input));
        self.give_up_on(outcome, client, now);
    }

    pub(crate) fn transmit(&mut self, client: &mut Client, now: Instant, bell: &Bell) {
        while let Some(command) = client.poll_link_command(now) {
            match command {
                LinkCommand::Connect { link, endpoint } => self.dial(link, &endpoint, client, bell),
                LinkCommand::Send { delivery, bytes } => {
                    let outcome = self.send(delivery, &bytes);
                    self.give_up_on(outcome, client, now);
                }
                LinkCommand::Close => self.session = None,
                _ => {}
            }
        }
    }

    fn dial(&mut self, id: LinkId, endpoint: &Endpoint, client: &Client, bell: &Bell) {
        let endpoint = endpoint.to_webtransport();
        // A realm vouches only for the server that it names.
        let realm = client.rooms().realm();
        let realm = realm.filter(|realm| realm.webtransport_endpoint() == Some(&endpoint));
        let about_url = realm.and_then(|realm| realm.certificate_hashes_url());
        let hashes = self.certificate_hashes.clone();
        let link = Link::new(bell, &endpoint.to_string(), hashes, about_url);
        let (frames, datagrams) = Default::default();
        self.session = Some(Session { id, link, frames, datagrams });
    }

    fn send(&mut self, delivery: Delivery, message: &[u8]) -> Result<(), FramingError> {
        let Some(session) = &mut self.session else { return Ok(()) };
        if delivery == Delivery::Reliable {
            self.buffer.clear();
            write_frame(&mut self.buffer, message)?;
            session.link.send_frame(&self.buffer);
        } else {
            session.datagrams.write(&mut self.buffer, message);
            session.link.send_datagram(&self.buffer);
        }
        Ok(())
    }

    fn give_up_on(&mut self, outcome: Result<(), FramingError>, client: &mut Client, now: Instant) {
        if let Err(error) = outcome
            && let Some(session) = self.session.take()
        {
            client.handle_link(now, session.id, LinkInput::Failed(&error.to_string()));
        }
    }
}

fn read_records(
    mut records: &[u8],
    frames: &mut FrameReader,
    mut report: impl FnMut(LinkInput<'_>),
) -> Result<(), FramingError> {
    while let Some((&[kind, length @ ..], rest)) = records.split_first_chunk::<5>() {
        let bytes;
        (bytes, records) = rest.split_at(u32::from_le_bytes(length) as usize);
        let number = || bytes.try_into().map_or(0, u32::from_le_bytes);
        match kind {
            DATAGRAM => report(LinkInput::Message { delivery: Delivery::Unreliable, bytes }),
            STREAM => frames.read(bytes, |bytes| {
                report(LinkInput::Message { delivery: Delivery::Reliable, bytes });
            })?,
            CONNECTED => report(LinkInput::Connected),
            CLOSED => report(LinkInput::Closed(number().into())),
            ROUND_TRIP => report(LinkInput::RoundTrip(Duration::from_micros(number().into()))),
            _ => report(LinkInput::Failed(&String::from_utf8_lossy(bytes))),
        }
    }
    Ok(())
}
