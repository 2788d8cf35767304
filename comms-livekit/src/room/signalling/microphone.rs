//! Our one published track: asking for it, muting it and withdrawing it.

use std::collections::VecDeque;

use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::{self as proto, TrackSource, TrackType};

use super::io::Output;

/// The name that Decentraland's Godot and Bevy clients give the track.
const TRACK_NAME: &str = "mic";

/// What the application wants of its track.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::room) enum Publish {
    #[default]
    Nothing,
    Muted,
    Live,
}

#[derive(Default)]
enum Track {
    #[default]
    None,
    Requested {
        cid: String,
        muted: bool,
    },
    Published {
        track: Box<proto::TrackPublishedResponse>,
        /// What the server holds, or `None` if a request may have been lost.
        muted: Option<bool>,
    },
    /// The server refused or removed it. It is not asked again until something changes.
    Refused,
}

#[derive(Default)]
pub(super) struct Microphone {
    wanted: Publish,
    /// A moderator's mute, which holds until they or the user lift it.
    is_silenced: bool,
    is_allowed: bool,
    track: Track,
    requests: u64,
}

impl Microphone {
    pub(super) fn set(&mut self, wanted: Publish) {
        if self.wanted != wanted {
            (self.wanted, self.is_silenced) = (wanted, false);
            self.forget_refusal();
        }
    }

    pub(super) fn set_permission(&mut self, permission: Option<&proto::ParticipantPermission>) {
        let is_allowed = permission.is_none_or(|may| {
            let sources = &may.can_publish_sources;
            may.can_publish
                && (sources.is_empty() || sources.contains(&TrackSource::Microphone.into()))
        });
        if std::mem::replace(&mut self.is_allowed, is_allowed) != is_allowed {
            self.forget_refusal();
        }
    }

    /// The session is gone, and its track with it.
    pub(super) fn reset(&mut self) {
        self.track = Track::None;
    }

    /// The socket is back, and what was last said on it may not have arrived.
    pub(super) fn resume(&mut self) {
        match &mut self.track {
            Track::Requested { .. } => self.track = Track::None,
            Track::Published { muted, .. } => *muted = None,
            Track::None | Track::Refused => {}
        }
    }

    pub(super) fn handle_published(&mut self, response: proto::TrackPublishedResponse) {
        if let Track::Requested { cid, muted } = &self.track
            && *cid == response.cid
            && response.track.is_some()
        {
            self.track = Track::Published { muted: Some(*muted), track: Box::new(response) };
        }
    }

    pub(super) fn handle_refusal(&mut self, refused_cid: &str) {
        if matches!(&self.track, Track::Requested { cid, .. } if cid == refused_cid) {
            self.track = Track::Refused;
        }
    }

    pub(super) fn handle_unpublished(&mut self, sid: &str) {
        if self.sid() == Some(sid) {
            self.track = Track::Refused;
        }
    }

    /// The server has lost the track, so it is published anew.
    pub(super) fn handle_unknown(&mut self, sid: &str) {
        if self.sid() == Some(sid) {
            self.track = Track::None;
        }
    }

    /// The server can mute us, but it cannot open a microphone that the user has muted.
    pub(super) fn handle_mute(&mut self, request: &proto::MuteTrackRequest) {
        if self.sid() == Some(&request.sid)
            && let Track::Published { muted, .. } = &mut self.track
        {
            (*muted, self.is_silenced) = (Some(request.muted), request.muted);
        }
    }

    /// Asks the server for whatever differs from what is wanted.
    pub(super) fn advance(&mut self, outputs: &mut VecDeque<Output>) {
        let should_mute = self.wanted != Publish::Live || self.is_silenced;
        let sid = self.sid().filter(|_| self.told_muted() != Some(should_mute)).map(String::from);
        match (&mut self.track, sid) {
            // The next offer ends its section, which is how a track is withdrawn.
            _ if self.wanted == Publish::Nothing || !self.is_allowed => self.track = Track::None,
            (Track::None, _) => {
                self.requests += 1;
                let cid = format!("{TRACK_NAME}-{}", self.requests);
                // RED and DTX are on unless the request turns them off.
                let request = proto::AddTrackRequest {
                    cid: cid.clone(),
                    name: TRACK_NAME.into(),
                    r#type: TrackType::Audio.into(),
                    source: TrackSource::Microphone.into(),
                    muted: should_mute,
                    ..Default::default()
                };
                outputs.push_back(Request::AddTrack(request).into());
                self.track = Track::Requested { cid, muted: should_mute };
            }
            (Track::Published { muted, .. }, Some(sid)) => {
                *muted = Some(should_mute);
                let request = proto::MuteTrackRequest { sid, muted: should_mute };
                outputs.push_back(Request::Mute(request).into());
            }
            _ => {}
        }
    }

    /// The track, once the server has accepted it.
    pub(super) fn published(&self) -> Option<&proto::TrackPublishedResponse> {
        match &self.track {
            Track::Published { track, .. } => Some(track),
            _ => None,
        }
    }

    /// Whether audio may be sent.
    pub(super) fn is_live(&self) -> bool {
        self.wanted == Publish::Live && !self.is_silenced && self.published().is_some()
    }

    fn sid(&self) -> Option<&str> {
        Some(&self.published()?.track.as_ref()?.sid)
    }

    fn told_muted(&self) -> Option<bool> {
        match self.track {
            Track::Published { muted, .. } => muted,
            _ => None,
        }
    }

    fn forget_refusal(&mut self) {
        if matches!(self.track, Track::Refused) {
            self.track = Track::None;
        }
    }
}
