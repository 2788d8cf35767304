//! The emote commands of one player entity that its scene has yet to hear.

use std::collections::VecDeque;

use super::components::{AvatarEmoteCommand, Component};
use super::crdt::{Entity, Message, State};
use super::slot::next;
use crate::{Emote, EmoteEnd};

/// What is to be told of a player's emote.
#[derive(Clone, Copy, Debug)]
pub(super) enum EmoteChange<'a> {
    /// It began, and its end will be told too.
    Started {
        emote: &'a Emote,
        looping: bool,
    },
    /// It began, and no end will be told.
    Played {
        urn: &'a str,
        looping: bool,
    },
    Ended(EmoteEnd),
    /// It has become known whether this clip loops.
    Loops {
        urn: &'a str,
        looping: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub(super) struct EmoteLog {
    unsent: VecDeque<AvatarEmoteCommand>,
    /// The start that has yet to be followed by its end.
    playing: Option<Box<AvatarEmoteCommand>>,
    /// It never restarts.
    timestamp: u32,
}

impl EmoteLog {
    pub(super) fn apply(&mut self, change: EmoteChange<'_>) {
        let command = |urn: &str, looping| AvatarEmoteCommand {
            emote_urn: urn.to_owned(),
            looping,
            ..Default::default()
        };
        match change {
            EmoteChange::Started { emote, looping } => {
                self.apply(EmoteChange::Ended(EmoteEnd::Interrupted));
                // The network counts the full body as mask 0. A scene has no mask for that.
                let mask = emote.mask().filter(|&mask| mask > 0).map(|mask| mask - 1);
                let start = AvatarEmoteCommand { mask, ..command(emote.id(), looping) };
                self.playing = Some(Box::new(start.clone()));
                self.push(start);
            }
            EmoteChange::Played { urn, looping } => self.push(command(urn, looping)),
            EmoteChange::Ended(end) => {
                let Some(start) = self.playing.take() else { return };
                let state = Some(match end {
                    EmoteEnd::Finished => 1,
                    EmoteEnd::Interrupted => 2,
                });
                self.push(AvatarEmoteCommand { state, ..*start });
            }
            EmoteChange::Loops { urn, looping } => {
                if let Some(start) = self.playing.as_mut().filter(|start| start.emote_urn == urn) {
                    start.looping = looping;
                    // Nothing has followed the start, so it is the newest if it is unsent.
                    self.unsent.back_mut().into_iter().for_each(|start| start.looping = looping);
                }
            }
        }
    }

    /// Forgets the occupant who leaves, and returns what the scene has yet to hear of them.
    pub(super) fn vacate(&mut self) -> VecDeque<AvatarEmoteCommand> {
        self.playing = None;
        std::mem::take(&mut self.unsent)
    }

    pub(super) fn write(&mut self, entity: Entity, batch: &mut Vec<u8>) {
        write_commands(entity, &mut self.unsent, batch);
    }

    fn push(&mut self, command: AvatarEmoteCommand) {
        // The scene would discard the oldest itself.
        if self.unsent.len() == State::MAX_VALUES {
            self.unsent.pop_front();
        }
        let timestamp = next(&mut self.timestamp);
        self.unsent.push_back(AvatarEmoteCommand { timestamp, ..command });
    }
}

pub(super) fn write_commands(
    entity: Entity,
    commands: &mut VecDeque<AvatarEmoteCommand>,
    batch: &mut Vec<u8>,
) {
    while let Some(command) = commands.pop_front() {
        let (component, data) = (AvatarEmoteCommand::ID, &command.encode());
        Message::Append { entity, component, timestamp: 0, data }.encode(batch);
    }
}
