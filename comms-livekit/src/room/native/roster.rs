//! Who is in the room, and what the application has to be told about it.

use std::collections::{BTreeMap, VecDeque};

use livekit_protocol::ParticipantInfo;
use livekit_protocol::participant_info::State;
use pulse_core::rooms::io::RoomInput;

use crate::room::End;

pub(super) const MAX_PARTICIPANTS: usize = 4096;
/// The server's default limit for an identity. Session ids are far shorter.
const MAX_NAME_BYTES: usize = 256;
/// Longer metadata is reported as empty, so that a few peers cannot fill everyone's queue.
pub(super) const MAX_METADATA_BYTES: usize = 2048;
const REMEMBERED_DEPARTURES: usize = 256;

struct Member {
    /// The session: an identity that comes back has a new one.
    sid: String,
    version: u32,
    metadata: String,
}

pub(super) struct Roster {
    members: BTreeMap<String, Member>,
    /// While the room is not open: the members that the application last heard of.
    told: Option<BTreeMap<String, Member>>,
    /// Sessions that ended lately. Their data travels apart from the news and can trail it.
    departed: VecDeque<String>,
    changes: Vec<RoomInput>,
}

impl Roster {
    pub(super) fn new() -> Self {
        Self {
            members: BTreeMap::new(),
            told: Some(BTreeMap::new()),
            departed: VecDeque::new(),
            changes: Vec::new(),
        }
    }

    /// The connection is gone. Changes are kept quiet until [`open`](Self::open).
    pub(super) fn suspend(&mut self) {
        let members = std::mem::take(&mut self.members);
        self.told.get_or_insert(members);
    }

    /// Reports the difference to what the application knew.
    pub(super) fn open(&mut self) {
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
        let ParticipantInfo { identity, sid, version, mut metadata, .. } = info;
        if !is_named(&identity, &sid) || self.departed.contains(&sid) {
            return Ok(());
        }
        if metadata.len() > MAX_METADATA_BYTES {
            metadata = String::new();
        }
        match self.members.get_mut(&identity) {
            Some(member) if member.sid == sid && has_left => self.remove(&identity),
            _ if has_left => self.remember_departure(sid),
            Some(member) if member.sid == sid => {
                if version >= member.version {
                    member.version = version;
                    if member.metadata != metadata {
                        member.metadata.clone_from(&metadata);
                        self.tell(RoomInput::Participant { identity, metadata });
                    }
                }
            }
            // A new session knows nothing that the old one was told, so it is a new arrival.
            _ => {
                self.remove(&identity);
                self.add(identity, Member { sid, version, metadata })?;
            }
        }
        Ok(())
    }

    /// Notes that data came from this session. The server lists newcomers up to 3 s late.
    pub(super) fn heard(&mut self, identity: &str, sid: &str) -> Result<Sender, End> {
        if !is_named(identity, sid) {
            return Ok(Sender::Nameless);
        }
        if !self.members.contains_key(identity) {
            if self.departed.iter().any(|departed| departed == sid) {
                return Ok(Sender::Departed);
            }
            let member = Member { sid: sid.into(), version: 0, metadata: String::new() };
            self.add(identity.into(), member)?;
        }
        Ok(Sender::Member)
    }

    pub(super) fn drain_changes(&mut self) -> impl Iterator<Item = RoomInput> {
        self.changes.drain(..)
    }

    fn add(&mut self, identity: String, member: Member) -> Result<(), End> {
        if self.members.len() == MAX_PARTICIPANTS {
            return Err(End::Failed(format!("the room has over {MAX_PARTICIPANTS} participants")));
        }
        let metadata = member.metadata.clone();
        self.members.insert(identity.clone(), member);
        self.tell(RoomInput::Participant { identity, metadata });
        Ok(())
    }

    fn remove(&mut self, identity: &str) {
        if let Some((identity, member)) = self.members.remove_entry(identity) {
            self.remember_departure(member.sid);
            self.tell(RoomInput::ParticipantLeft(identity));
        }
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

pub(super) enum Sender {
    Member,
    /// Was reported as gone before this data arrived.
    Departed,
    /// The server itself, or a hidden participant.
    Nameless,
}

fn is_named(identity: &str, sid: &str) -> bool {
    [identity, sid].iter().all(|name| (1..=MAX_NAME_BYTES).contains(&name.len()))
}
