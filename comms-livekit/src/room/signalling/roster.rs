//! Who is in the room, what audio they publish, and what the application has to be told about it.

use std::collections::{BTreeMap, VecDeque};

use livekit_protocol::participant_info::State;
use livekit_protocol::{self as proto, ParticipantInfo, TrackInfo, TrackSource, TrackType};
use pulse_core::rooms::io::RoomInput;

use super::io::{Audio, Config};
use crate::room::end::End;

pub(super) const MAX_PARTICIPANTS: usize = 4096;
/// Longer metadata is reported as empty, so that a few peers cannot fill everyone's queue.
pub(super) const MAX_METADATA_BYTES: usize = 2048;
/// The same two limits for a room that holds everyone who is online.
pub(in crate::room) const MAX_CROWD: usize = 50_000;
pub(in crate::room) const MAX_CROWD_METADATA_BYTES: usize = 256;
/// The server's default limit for an identity. Session and track ids are far shorter.
const MAX_NAME_BYTES: usize = 256;
const REMEMBERED_DEPARTURES: usize = 256;

#[derive(Default)]
struct Member {
    /// The session: an identity that comes back has a new one.
    sid: String,
    version: u32,
    metadata: String,
    /// The one track of theirs that we would listen to.
    track: Option<String>,
    /// The number of their last reliable packet.
    sequence: u32,
    /// Whether they have yet to be listed or heard since the session was resumed.
    is_in_doubt: bool,
}

pub(super) struct Roster {
    is_crowd: bool,
    audio_of: fn(&str) -> Option<Audio>,
    members: BTreeMap<String, Member>,
    /// While the room is not open: the members that the application last heard of.
    told: Option<BTreeMap<String, Member>>,
    /// Sessions that ended lately. Their data travels apart from the news and can trail it.
    departed: VecDeque<String>,
    changes: Vec<RoomInput>,
    tracks_changed: bool,
}

pub(super) enum Sender {
    Present,
    /// Was reported as gone before this data arrived.
    Departed,
    /// The server itself or a hidden participant, or the packet came before.
    Ignored,
}

impl Roster {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            is_crowd: config.is_crowd,
            audio_of: config.audio_of,
            members: BTreeMap::new(),
            told: Some(BTreeMap::new()),
            departed: VecDeque::new(),
            changes: Vec::new(),
            tracks_changed: false,
        }
    }

    /// The session is gone. Changes are kept quiet until [`open`](Self::open).
    pub(super) fn suspend(&mut self) {
        let members = std::mem::take(&mut self.members);
        self.told.get_or_insert(members);
        self.tracks_changed = true;
    }

    /// The session is resumed, and the server lists everyone again. Whoever it has not named by
    /// [`open`](Self::open) left while we were away.
    pub(super) fn resume(&mut self) {
        self.members.values_mut().for_each(|member| member.is_in_doubt = true);
    }

    /// Reports the difference to what the application knew.
    pub(super) fn open(&mut self) {
        let absent = self.members.iter().filter(|(_, member)| member.is_in_doubt);
        for identity in absent.map(|(identity, _)| identity.clone()).collect::<Vec<_>>() {
            // Not remembered as departed: a list that comes late brings them back.
            self.remove(&identity);
        }
        let Some(told) = self.told.take() else { return };
        let gone = told.keys().filter(|identity| !self.members.contains_key(*identity));
        self.changes.extend(gone.cloned().map(RoomInput::ParticipantLeft));
        for (identity, Member { metadata, .. }) in &self.members {
            if told.get(identity).is_none_or(|known| known.metadata != *metadata) {
                let (identity, metadata) = (identity.clone(), metadata.clone());
                self.changes.push(RoomInput::Participant { identity, metadata });
            }
        }
    }

    pub(super) fn update(&mut self, info: ParticipantInfo) -> Result<(), End> {
        let has_left = info.state() == State::Disconnected;
        let ParticipantInfo { identity, sid, version, mut metadata, tracks, .. } = info;
        if !is_name(&identity) || !is_name(&sid) || self.departed.contains(&sid) {
            return Ok(());
        }
        let limit = if self.is_crowd { MAX_CROWD_METADATA_BYTES } else { MAX_METADATA_BYTES };
        if metadata.len() > limit {
            metadata = String::new();
        }
        let track = (self.audio_of)(&identity).and_then(|audio| choose_track(tracks, audio));
        match self.members.get_mut(&identity) {
            Some(member) if member.sid == sid && has_left => self.end_session(&identity),
            _ if has_left => self.remember_departure(sid),
            Some(member) if member.sid == sid => {
                member.is_in_doubt = false;
                if version >= member.version {
                    self.tracks_changed |= member.track != track;
                    (member.version, member.track) = (version, track);
                    if member.metadata != metadata {
                        member.metadata.clone_from(&metadata);
                        self.tell(RoomInput::Participant { identity, metadata });
                    }
                }
            }
            // A new session knows nothing that the old one was told, so it is a new arrival.
            _ => {
                self.end_session(&identity);
                self.add(identity, Member { sid, version, metadata, track, ..Member::default() })?;
            }
        }
        Ok(())
    }

    /// Notes that a packet came from this session, with its number or zero. The server lists
    /// newcomers up to 3 s late.
    pub(super) fn heard(
        &mut self,
        identity: &str,
        sid: &str,
        sequence: u32,
    ) -> Result<Sender, End> {
        if !is_name(identity) || !is_name(sid) {
            return Ok(Sender::Ignored);
        }
        match self.members.get_mut(identity) {
            Some(member) if member.sid == sid && sequence != 0 => {
                // After a migration, the new node repeats what may have crossed our request.
                if sequence <= member.sequence {
                    return Ok(Sender::Ignored);
                }
                member.sequence = sequence;
            }
            Some(_) => {}
            None if self.departed.iter().any(|departed| departed == sid) => {
                return Ok(Sender::Departed);
            }
            None => self
                .add(identity.into(), Member { sid: sid.into(), sequence, ..Member::default() })?,
        }
        Ok(Sender::Present)
    }

    /// The last reliable packet that we have of each sender.
    pub(super) fn receive_states(&self) -> Vec<proto::DataChannelReceiveState> {
        let state = |member: &Member| proto::DataChannelReceiveState {
            publisher_sid: member.sid.clone(),
            last_seq: member.sequence,
        };
        // For someone not named here, a new node repeats nothing. A crowd is too long to name.
        self.members.values().filter(|m| !self.is_crowd || m.sequence > 0).map(state).collect()
    }

    pub(super) fn publishers(&self) -> impl Iterator<Item = &str> {
        let publishing = self.members.iter().filter(|(_, member)| member.track.is_some());
        publishing.map(|(identity, _)| identity.as_str())
    }

    pub(super) fn track_of(&self, identity: &str) -> Option<&str> {
        self.members.get(identity)?.track.as_deref()
    }

    pub(super) fn take_tracks_changed(&mut self) -> bool {
        std::mem::take(&mut self.tracks_changed)
    }

    pub(super) fn drain_changes(&mut self) -> impl Iterator<Item = RoomInput> {
        self.changes.drain(..)
    }

    fn add(&mut self, identity: String, member: Member) -> Result<(), End> {
        if self.is_crowd && self.members.len() == MAX_CROWD {
            return Ok(());
        }
        if !self.is_crowd && self.members.len() == MAX_PARTICIPANTS {
            return Err(End::Failed(format!("the room has over {MAX_PARTICIPANTS} participants")));
        }
        let metadata = member.metadata.clone();
        self.tracks_changed |= member.track.is_some();
        self.members.insert(identity.clone(), member);
        self.tell(RoomInput::Participant { identity, metadata });
        Ok(())
    }

    fn end_session(&mut self, identity: &str) {
        if let Some(member) = self.remove(identity) {
            self.remember_departure(member.sid);
        }
    }

    fn remove(&mut self, identity: &str) -> Option<Member> {
        let (identity, member) = self.members.remove_entry(identity)?;
        self.tracks_changed |= member.track.is_some();
        self.tell(RoomInput::ParticipantLeft(identity));
        Some(member)
    }

    fn remember_departure(&mut self, sid: String) {
        if self.departed.len() == REMEMBERED_DEPARTURES {
            self.departed.pop_front();
        }
        self.departed.push_back(sid);
    }

    fn tell(&mut self, change: RoomInput) {
        if self.told.is_none() {
            self.changes.push(change);
        }
    }
}

/// Of several tracks, one that is not muted goes first, and then a microphone. The server lists
/// them in no fixed order, so the sid settles a tie.
fn choose_track(tracks: Vec<TrackInfo>, audio: Audio) -> Option<String> {
    let is_microphone = |track: &TrackInfo| track.source() == TrackSource::Microphone;
    let playable = tracks.into_iter().filter(|track| {
        track.r#type == i32::from(TrackType::Audio)
            && track.encryption == i32::from(proto::encryption::Type::None)
            && is_name(&track.sid)
            && (audio == Audio::AnySource || is_microphone(track))
    });
    playable.map(|track| (!track.muted, is_microphone(&track), track.sid)).max().map(|best| best.2)
}

fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
}
