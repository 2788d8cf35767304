//! A connection's offers and answers.

use std::time::{Duration, Instant};

use str0m::change::{SdpAnswer, SdpApi, SdpOffer};
use str0m::channel::{ChannelConfig, Reliability};
use str0m::media::{Direction, MediaKind, Mid};

use super::audio::Sender;
use super::{Channels, LOSSY, Peer, RELIABLE, new_rtc};
use crate::room::signalling::io::{Changes, Description, Fault};

/// str0m remembers the candidates of every restart, so a connection is not kept for ever.
const MAX_RESTARTS: u32 = 100;
/// The server may restart ICE in an open room, where no attempt's deadline is running.
const RESTART_LIMIT: Duration = Duration::from_secs(15);

impl Peer {
    pub(in crate::room) fn offer(&mut self, changes: &Changes) -> Result<String, Fault> {
        let mut api = self.rtc.sdp_api();
        if !std::mem::replace(&mut self.has_offered, true) {
            add_channels(&mut api);
        }
        if changes.restart_ice {
            self.credentials = Some(api.ice_restart(true));
        }
        // str0m adopts an answer's "inactive", and the server would never use that section again.
        for &mid in &self.receive_sections {
            force_direction(&mut api, mid, Direction::RecvOnly);
        }
        for _ in 0..changes.receive_sections {
            let mid = api.add_media(MediaKind::Audio, Direction::RecvOnly, None, None, None);
            self.receive_sections.push(mid);
        }
        if let Some(ended) = self.sender.take_if(|s| Some(&s.cid) != changes.microphone.as_ref()) {
            force_direction(&mut api, ended.mid, Direction::Inactive);
        }
        if let (None, Some(cid)) = (&self.sender, &changes.microphone) {
            let id = || Some(cid.clone());
            let mid = api.add_media(MediaKind::Audio, Direction::SendOnly, id(), id(), None);
            self.sender = Some(Sender::new(cid.clone(), mid));
        }
        let unchanged = || Fault::Negotiation("an offer had nothing to change".into());
        let (offer, pending) = api.apply().ok_or_else(unchanged)?;
        self.pending_offer = Some(pending);
        self.drain();
        Ok(offer.to_sdp_string())
    }

    pub(in crate::room) fn handle_answer(
        &mut self,
        now: Instant,
        answer: &Description,
    ) -> Result<(), Fault> {
        let Some(pending) = self.pending_offer.take() else { return Ok(()) };
        let sdp = self.prepare(now, answer)?;
        if answer.is_migration {
            self.migrate_publisher(now, &sdp)?;
        } else {
            let parsed = SdpAnswer::from_sdp_string(&sdp).map_err(bad_sdp)?;
            self.rtc.sdp_api().accept_answer(pending, parsed).map_err(bad_sdp)?;
        }
        self.sender.iter_mut().for_each(|sender| sender.handle_answer(&sdp));
        self.finish(now, answer);
        Ok(())
    }

    /// Returns our answer.
    pub(in crate::room) fn handle_offer(
        &mut self,
        now: Instant,
        offer: &Description,
    ) -> Result<String, Fault> {
        let sdp = SdpOffer::from_sdp_string(&self.prepare(now, offer)?).map_err(bad_sdp)?;
        if offer.is_migration {
            self.replace_rtc(now);
        }
        let answer = self.rtc.sdp_api().accept_offer(sdp).map_err(bad_sdp)?;
        self.finish(now, offer);
        Ok(answer.to_sdp_string())
    }

    /// Makes way for a description, and returns it without its candidates. They go where trickled
    /// ones do, so that one rule covers both.
    fn prepare(&mut self, now: Instant, description: &Description) -> Result<String, Fault> {
        if self.is_closed && !description.is_migration {
            return Err(Fault::Negotiation("the server closed the data connection".into()));
        }
        if description.restarts_ice || description.is_migration {
            self.restarts += 1;
            if self.restarts > MAX_RESTARTS {
                return Err(Fault::Negotiation(format!("ICE restarted {MAX_RESTARTS} times")));
            }
            (self.has_path, self.path_due) = (false, Some(now + RESTART_LIMIT));
            for candidate in self.routes.reset() {
                self.rtc.direct_api().invalidate_candidate(&candidate);
            }
        }
        let lines = description.sdp.split_inclusive('\n');
        let (candidates, rest): (Vec<_>, Vec<_>) =
            lines.partition(|line| line.starts_with("a=candidate:"));
        candidates.iter().for_each(|line| self.routes.add_remote(line["a=".len()..].trim_end()));
        Ok(rest.concat())
    }

    fn finish(&mut self, now: Instant, description: &Description) {
        for &ended in self.ssrcs.iter().filter(|ssrc| !description.ssrcs.contains(ssrc)) {
            self.rtc.direct_api().remove_stream_rx(ended.into());
        }
        self.ssrcs.clone_from(&description.ssrcs);
        self.routes.start(now);
        self.drain();
    }

    /// Another node has answered our ICE restart, and expects a new DTLS handshake. str0m makes
    /// only one, so a new connection takes the place of the one that made the offer: it has the
    /// same certificate, credentials and stream, and learns its sections from the answer.
    fn migrate_publisher(&mut self, now: Instant, answer: &str) -> Result<(), Fault> {
        let stream =
            self.sender.as_ref().map(|sender| sender.mid).and_then(|mid| {
                Some((mid, self.rtc.direct_api().stream_tx_by_mid(mid, None)?.ssrc()))
            });
        self.replace_rtc(now);
        let sections = SdpOffer::from_sdp_string(answer).map_err(bad_sdp)?;
        self.rtc.sdp_api().accept_offer(sections).map_err(bad_sdp)?;
        let mut api = self.rtc.sdp_api();
        add_channels(&mut api);
        api.apply();
        let stream = stream.filter(|(mid, _)| self.rtc.media(*mid).is_some());
        let mut direct = self.rtc.direct_api();
        direct.set_ice_controlling(true);
        if let Some((mid, ssrc)) = stream {
            if let Some(generated) = direct.stream_tx_by_mid(mid, None).map(|s| s.ssrc()) {
                direct.remove_stream_tx(generated);
            }
            direct.declare_stream_tx(ssrc, None, mid, None);
        }
        self.sender.iter_mut().for_each(Sender::migrate);
        Ok(())
    }

    fn replace_rtc(&mut self, now: Instant) {
        self.rtc = new_rtc(now, self.certificate.clone(), self.credentials.take());
        (self.channels, self.is_closed) = (Channels::default(), false);
    }
}

fn add_channels(api: &mut SdpApi<'_>) {
    api.add_channel(RELIABLE.into());
    api.add_channel_with_config(ChannelConfig {
        label: LOSSY.into(),
        ordered: false,
        reliability: Reliability::MaxRetransmits { retransmits: 0 },
        ..ChannelConfig::default()
    });
}

/// Sets a direction so that it counts as a change. str0m makes no offer without one, but the server
/// needs an offer to tell us of its own changes.
fn force_direction(api: &mut SdpApi<'_>, mid: Mid, direction: Direction) {
    let other =
        if direction == Direction::Inactive { Direction::RecvOnly } else { Direction::Inactive };
    api.set_direction(mid, other);
    api.set_direction(mid, direction);
}

/// The parser's error would quote the description, which holds the ICE password.
fn bad_sdp<E>(_: E) -> Fault {
    Fault::Negotiation("the server sent a session description that cannot be used".into())
}
