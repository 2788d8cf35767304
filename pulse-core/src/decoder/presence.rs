//! Who is shown: joins, leaves, one wallet under two ids, and realms.
//!
//! A subject is never forgotten before its leave, because a server sends each join only once.
//! One in another realm, or under a wallet's older id, is still decoded and merely hidden.

use std::time::Duration;

use pulse_proto::pulse::PlayerJoined;

use super::{DecodeError, Decoder, DecoderEvent, Snapshot, Subject, check_length};
use crate::{Address, Emote, Instant};

/// By then the server has long acted on our change of realm.
const REALM_SETTLES_IN: Duration = Duration::from_secs(5);

impl Decoder {
    /// Hides the subjects of other realms and shows those of this one. `None` shows everyone.
    /// Names are compared without letter case, since a server may return them in lower case.
    pub fn set_realm(&mut self, now: Instant, realm: Option<&str>) {
        if self.realm.as_deref() != realm {
            (self.realm, self.realm_since) = (realm.map(str::to_owned), now);
            for id in self.owners.values().copied().collect::<Vec<_>>() {
                self.hand_over(Some(id), Some(id));
            }
        }
    }

    /// Forgets every subject, with a leave for each. Call it when the link ends.
    pub fn clear(&mut self) {
        for id in std::mem::take(&mut self.owners).into_values() {
            self.hand_over(Some(id), None);
        }
        self.subjects = Default::default();
        self.repairs = Default::default();
    }

    pub(super) fn handle_join(
        &mut self,
        now: Instant,
        joined: PlayerJoined,
    ) -> Result<(), DecodeError> {
        let wallet = match joined.user_id.as_str() {
            "self_mirror" => Address::SELF_MIRROR,
            text => text.parse().map_err(|_| DecodeError::BadField("wallet"))?,
        };
        check_length("realm", &joined.realm)?;
        let full = joined.state.unwrap_or_default();
        let snapshot = Snapshot::new(full.sequence, full.server_tick, full.state);
        let (id, snapshot) = (full.subject_id, snapshot.ok_or(DecodeError::BadField("state"))?);
        if self.subjects.get(id).is_none() && self.subjects.len() >= Self::MAX_SUBJECTS {
            return Err(DecodeError::TooManySubjects);
        }
        self.remove(id);

        self.serial += 1;
        let mut subject = Subject::new(now, id, self.serial, wallet, snapshot);
        subject.realm = joined.realm;
        subject.profile_version = joined.profile_version.try_into().unwrap_or(0);
        if self.repairs.was_overtaken(id, snapshot.sequence) {
            subject.schedule.ask_at(now);
        }
        self.subjects.insert(subject);
        let previous = self.owners.insert(wallet, id);
        self.hand_over(previous, Some(id));
        Ok(())
    }

    /// The wallet leaves only if this id spoke for it and no other id of it remains.
    pub(super) fn remove(&mut self, id: u32) {
        let Some(wallet) = self.subjects.get(id).map(Subject::wallet) else { return };
        if self.owners.get(&wallet) == Some(&id) {
            let others = self.subjects.iter().filter(|s| s.wallet() == wallet && s.id() != id);
            let heir = others.max_by_key(|subject| subject.join).map(Subject::id);
            match heir {
                Some(heir) => self.owners.insert(wallet, heir),
                None => self.owners.remove(&wallet),
            };
            self.hand_over(Some(id), heir);
        }
        self.subjects.remove(id);
    }

    pub(super) fn move_to_realm(&mut self, id: u32, realm: String) {
        let Some(subject) = self.subjects.get_mut(id) else { return };
        subject.realm = realm;
        if self.owners.get(&subject.wallet()) == Some(&id) {
            self.hand_over(Some(id), Some(id));
        }
    }

    /// A server sends deltas only within a realm. So a subject that still moves is in ours, and
    /// the teleport that said so fell out of the server's short history.
    #[cold]
    pub(super) fn handle_hidden_delta(&mut self, now: Instant, id: u32) {
        if let Some(realm) =
            self.realm.as_ref().filter(|_| now - self.realm_since > REALM_SETTLES_IN)
        {
            self.move_to_realm(id, realm.clone());
        }
    }

    pub(super) fn set_emote(&mut self, id: u32, emote: Option<Emote>) {
        let Some(subject) = self.subjects.get_mut(id) else { return };
        let before = std::mem::replace(&mut subject.emote, emote.map(Box::new));
        if subject.showing.is_some() {
            self.events.extend(emote_event(subject, before.is_some()).map(Into::into));
        }
    }

    pub(super) fn set_profile_version(&mut self, id: u32, version: i32) {
        let Some(subject) = self.subjects.get_mut(id) else {
            self.stats.for_unknown_subjects += 1;
            return;
        };
        let version = version.try_into().unwrap_or(0);
        if std::mem::replace(&mut subject.profile_version, version) != version
            && subject.showing.is_some()
        {
            self.events.push_back(DecoderEvent::ProfileVersion(subject.wallet(), version).into());
        }
    }

    /// Passes a wallet's avatar from one id to another, or to the same one after a realm has
    /// changed, and reports the difference.
    fn hand_over(&mut self, from: Option<u32>, to: Option<u32>) {
        let in_our_realm = |subject: &Subject| {
            subject.realm.is_empty()
                || self.realm.as_ref().is_none_or(|ours| ours.eq_ignore_ascii_case(&subject.realm))
        };
        let from = from.filter(|&id| self.subjects.get(id).is_some_and(|s| s.showing.is_some()));
        let to = to.filter(|&id| self.subjects.get(id).is_some_and(in_our_realm));
        if from == to {
            return;
        }
        let old = from.and_then(|id| self.subjects.get_mut(id)).map(|subject| {
            subject.showing = None;
            (subject.wallet(), subject.profile_version, subject.emote.is_some())
        });
        let Some(subject) = to.and_then(|id| self.subjects.get_mut(id)) else {
            return self.events.extend(old.map(|(wallet, ..)| DecoderEvent::Left(wallet).into()));
        };
        let (wallet, version) = (subject.wallet(), subject.profile_version);
        if old.is_none() {
            self.events.push_back(DecoderEvent::Joined(wallet).into());
        }
        self.serial += 1;
        subject.show(self.serial, &mut self.events);
        self.repairs.watch(subject);
        if old.is_none_or(|(_, old_version, _)| old_version != version) {
            self.events.push_back(DecoderEvent::ProfileVersion(wallet, version).into());
        }
        let was_emoting = old.is_some_and(|(.., was_emoting)| was_emoting);
        self.events.extend(emote_event(subject, was_emoting).map(Into::into));
    }
}

fn emote_event(subject: &Subject, was_emoting: bool) -> Option<DecoderEvent> {
    match subject.emote() {
        Some(emote) => Some(DecoderEvent::EmoteStarted(subject.wallet(), emote.clone())),
        None => was_emoting.then(|| DecoderEvent::EmoteStopped(subject.wallet())),
    }
}
