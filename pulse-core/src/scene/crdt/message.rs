//! The wire format: messages end to end, every field a little-endian u32.

use super::{CrdtError, Entity};

/// One message. `data` is a component's encoding; `network` names the machine that owns `entity`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants share their fields")]
pub enum Message<'a> {
    /// Sets a last-writer-wins component.
    Put { entity: Entity, component: u32, timestamp: u32, data: &'a [u8] },
    /// Removes a last-writer-wins component.
    Delete { entity: Entity, component: u32, timestamp: u32 },
    /// Removes an entity, after everything else in its batch.
    DeleteEntity { entity: Entity },
    /// Adds a value to a grow-only component.
    Append { entity: Entity, component: u32, timestamp: u32, data: &'a [u8] },
    /// A put between scenes on different machines.
    NetworkPut { entity: Entity, component: u32, timestamp: u32, network: u32, data: &'a [u8] },
    /// A delete between scenes on different machines.
    NetworkDelete { entity: Entity, component: u32, timestamp: u32, network: u32 },
    /// The removal of an entity between scenes on different machines.
    NetworkDeleteEntity { entity: Entity, network: u32 },
}

const HEADER_BYTES: usize = 8;

impl Message<'_> {
    /// The longest message that is decoded.
    pub const MAX_BYTES: usize = 1 << 20;

    /// Appends the message to a batch.
    pub fn encode(&self, batch: &mut Vec<u8>) {
        let mut write = |kind, entity: Entity, fields: &[u32], data: Option<&[u8]>| {
            let start = batch.len();
            let data_length = data.map(|data| data.len() as u32);
            for word in [0, kind, entity.into()].iter().chain(fields).chain(&data_length) {
                batch.extend_from_slice(&word.to_le_bytes());
            }
            batch.extend_from_slice(data.unwrap_or_default());
            let length = (batch.len() - start) as u32;
            batch[start..start + 4].copy_from_slice(&length.to_le_bytes());
        };
        match *self {
            Self::Put { entity, component, timestamp, data } => {
                write(1, entity, &[component, timestamp], Some(data));
            }
            Self::Delete { entity, component, timestamp } => {
                write(2, entity, &[component, timestamp], None);
            }
            Self::DeleteEntity { entity } => write(3, entity, &[], None),
            Self::Append { entity, component, timestamp, data } => {
                write(4, entity, &[component, timestamp], Some(data));
            }
            Self::NetworkPut { entity, component, timestamp, network, data } => {
                write(5, entity, &[component, timestamp, network], Some(data));
            }
            Self::NetworkDelete { entity, component, timestamp, network } => {
                write(6, entity, &[component, timestamp, network], None);
            }
            Self::NetworkDeleteEntity { entity, network } => write(7, entity, &[network], None),
        }
    }
}

/// The messages of a batch, without copying. An error is the last item.
pub fn decode(batch: &[u8]) -> impl Iterator<Item = Result<Message<'_>, CrdtError>> + Clone {
    let mut at = 0;
    std::iter::from_fn(move || {
        let outcome = (at < batch.len()).then(|| decode_one(&batch[at..], at))?;
        at = outcome.map_or(batch.len(), |(_, length)| at + length);
        Some(outcome.map(|(message, _)| message))
    })
}

fn decode_one(bytes: &[u8], at: usize) -> Result<(Message<'_>, usize), CrdtError> {
    let mut header = Fields(bytes);
    let (length, kind) = header.word().zip(header.word()).ok_or(CrdtError::CutOff { at })?;
    let size = length as usize;
    if size < HEADER_BYTES {
        return Err(CrdtError::BadLength { at, length });
    }
    if size > Message::MAX_BYTES {
        return Err(CrdtError::Oversize { at, length });
    }
    if !(1..=7).contains(&kind) {
        return Err(CrdtError::UnknownType { at, kind });
    }
    let mut body = Fields(bytes.get(HEADER_BYTES..size).ok_or(CrdtError::CutOff { at })?);
    let message = body.message(kind).filter(|_| body.0.is_empty());
    Ok((message.ok_or(CrdtError::BadLength { at, length })?, size))
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn word(&mut self) -> Option<u32> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u32::from_le_bytes(*word))
    }

    fn data(&mut self) -> Option<&'a [u8]> {
        let length = self.word()? as usize;
        self.0.split_off(..length)
    }

    fn message(&mut self, kind: u32) -> Option<Message<'a>> {
        let entity = self.word()?.into();
        match kind {
            3 => return Some(Message::DeleteEntity { entity }),
            7 => return Some(Message::NetworkDeleteEntity { entity, network: self.word()? }),
            _ => {}
        }
        let (component, timestamp) = (self.word()?, self.word()?);
        Some(match kind {
            1 => Message::Put { entity, component, timestamp, data: self.data()? },
            2 => Message::Delete { entity, component, timestamp },
            4 => Message::Append { entity, component, timestamp, data: self.data()? },
            5 => {
                let network = self.word()?;
                Message::NetworkPut { entity, component, timestamp, network, data: self.data()? }
            }
            _ => Message::NetworkDelete { entity, component, timestamp, network: self.word()? },
        })
    }
}
