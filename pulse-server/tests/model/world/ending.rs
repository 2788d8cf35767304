//! The end of every run: the network heals, the clients come to agree with the model, and stay so.

use std::time::Duration;

use pulse_core::connection::{Loss, PulseState};
use pulse_core::link::DisconnectCode;
use pulse_server::memory::Conditions;

use super::{SECOND, World};
use crate::app::{ONE_SHOT, text};
use crate::model::Player;
use crate::script::{Call, REALM_NAMES, Step};
use crate::{Outcome, check, ensure, ensure_eq};

/// A realm drops a silent socket after 90 s, and every other wait is shorter.
const HEALING_LIMIT: Duration = Duration::from_secs(100);
/// What is left to do on a perfect network that holds no dead connection.
const REACTION_LIMIT: Duration = Duration::from_secs(8);
/// Seconds, by seed. The client's longest period is 10 s, but for a still avatar's check at 30 s.
const STEADY_SPANS: [u32; 8] = [12, 12, 12, 12, 12, 12, 12, 36];

impl World {
    pub(super) fn finish(&mut self, seed: u64) -> Outcome {
        self.heal().map_err(|fault| format!("after healing: {fault}"))?;
        self.take_sessions_back().map_err(|fault| format!("after a reclaim: {fault}"))?;
        let span = STEADY_SPANS[seed as usize % STEADY_SPANS.len()];
        self.stay(span).map_err(|fault| format!("after agreeing: {fault}"))
    }

    fn heal(&mut self) -> Outcome {
        if !self.is_relay_up {
            self.take(Step::StartRelay)?;
        }
        for realm in 0..REALM_NAMES.len() {
            self.take(Step::SlowAbout(realm, 0))?;
            if self.stopped_realms.contains(&realm) {
                self.take(Step::StartRealm(realm))?;
            }
        }
        for device in &mut self.devices {
            device.link = Conditions::default();
            device.outages().into_iter().for_each(|outage| *outage = None);
            device.configure(&mut self.network);
        }
        // By then no packet of the bad times is still being sent again.
        self.run(ONE_SHOT + 2 * SECOND)?;
        self.wait_for_agreement(HEALING_LIMIT)
    }

    fn wait_for_agreement(&mut self, limit: Duration) -> Outcome {
        let deadline = self.network.now() + limit;
        loop {
            self.act_as_users()?;
            self.run(SECOND)?;
            let is_anyone_walking =
                self.apps().any(|(_, app, id)| app.is_walking(self.network.client(id)));
            let outcome = check::everything(self);
            if outcome.is_ok() && !is_anyone_walking || self.network.now() >= deadline {
                return outcome;
            }
        }
    }

    /// Does the two things that the client leaves to its user.
    fn act_as_users(&mut self) -> Outcome {
        let mut calls = Vec::new();
        for (index, app, id) in self.apps() {
            // Pulse never worked for this client, or its handshake was taken for another device's.
            let pulse = self.network.client(id).session().connection();
            let is_replay =
                pulse.last_loss() == Some(&Loss::Closed(DisconnectCode::HandshakeReplay));
            if pulse.state() == PulseState::DisabledForSession
                || pulse.state() == PulseState::Dead && is_replay
            {
                calls.push((index, Call::Retry));
            }
            // No server sees both devices of a wallet, so neither is told. Observers would mix them.
            let goes_unnoticed = |(other, player): (usize, &Player)| {
                other < index && player.has_session() && !player.shares_a_server_with(&app.player)
            };
            if app.player.has_session() && self.rivals(index).any(goes_unnoticed) {
                calls.push((index, Call::SignOut));
            }
        }
        calls.into_iter().try_for_each(|(index, call)| self.call(index, call))
    }

    /// The other devices that are signed in with this one's wallet.
    pub(crate) fn rivals(&self, index: usize) -> impl Iterator<Item = (usize, &Player)> {
        let wallet = self.devices[index].app.as_ref().and_then(|app| app.player.wallet);
        let others = self.apps().map(|(other, app, _)| (other, &app.player));
        others.filter(move |(other, player)| {
            *other != index && wallet.is_some() && player.wallet == wallet
        })
    }

    /// Under faults two devices can each evict the other, on different servers. On a good network
    /// there is no race: the device that takes its session back has it, on both transports.
    fn take_sessions_back(&mut self) -> Outcome {
        let evicted = self.apps().filter(|(_, app, _)| app.player.is_evicted);
        let Some(index) = evicted.map(|(index, ..)| index).last() else { return Ok(()) };
        // A device that came to the foreground may still take one duplicate for its own.
        self.run(30 * SECOND)?;
        self.call(index, Call::Reclaim)?;
        let player = self.devices[index].app.as_ref().expect("launched").player.clone();
        let unaware = self.rivals(index).filter(|(_, rival)| !rival.shares_a_server_with(&player));
        for other in unaware.map(|(other, _)| other).collect::<Vec<_>>() {
            self.call(other, Call::SignOut)?;
        }
        self.wait_for_agreement(REACTION_LIMIT)?;
        let has_session = self.apps().any(|(at, app, _)| at == index && app.player.has_session());
        ensure!(has_session, "device {index} lost its session again");
        Ok(())
    }

    /// Everyone speaks and takes a step. That arrives, and then nothing changes.
    fn stay(&mut self, seconds: u32) -> Outcome {
        // A name of which the model is unsure may still be on its way.
        self.run(SECOND)?;
        let before: Vec<_> =
            self.apps().map(|(_, app, _)| (app.changes, app.chat.clone())).collect();
        let mut lines = Vec::new();
        for (index, player) in
            self.apps().map(|(at, app, _)| (at, app.player.clone())).collect::<Vec<_>>()
        {
            self.call(index, Call::Chat)?;
            self.call(index, Call::Walk(player.x + 0.4))?;
            lines.push((index, player, text(Some(self.ledger.latest()))));
        }
        for _ in 0..seconds / 3 {
            self.run(3 * SECOND)?;
            check::everything(self)?;
        }
        for ((index, app, _), (changes, mut chat)) in self.apps().zip(before) {
            let audible = lines.iter().filter(|(other, speaker, _)| {
                *other != index && app.player.sources_of(speaker).island
            });
            chat.extend(audible.map(|(.., line)| line.clone()));
            ensure_eq!(app.chat, chat, "device {index}: chat");
            ensure_eq!(app.changes, changes, "device {index}: events about other players");
        }
        Ok(())
    }
}
