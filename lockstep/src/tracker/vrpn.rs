//! The client's side of VRPN over TCP. A client that offers no UDP port gets everything there.
//!
//! After a cookie each way, a message is six big-endian words (length, seconds, microseconds,
//! sender, type, sequence) and a payload padded to eight bytes. The server names its sender and
//! type ids in messages of their own, and sends all of its devices unasked.

use std::collections::BTreeMap;

use pulse_core::Instant;

use super::inputs::{Body, Inputs, MAX_AXES, MAX_BUTTONS};
use crate::geometry::Rotation;
use crate::take;

/// The protocol version, and `0` for no remote logging.
pub(super) const COOKIE: &[u8; 24] = b"vrpn: ver. 07.38  0\0\0\0\0\0";

/// The part of the cookie that must match: all up to the minor version.
const MAJOR_VERSION: &[u8] = b"vrpn: ver. 07.";

const HEADER_BYTES: usize = 24;
const MAX_MESSAGE_BYTES: usize = 64_000;

/// The most senders, and the most types, that a server may name.
const MAX_NAMES: usize = 4096;

const NAMES_A_SENDER: i32 = -1;
const NAMES_A_TYPE: i32 = -2;

#[derive(Debug)]
pub(super) struct Sensor {
    /// Empty for any.
    pub(super) device: String,
    pub(super) index: u32,
}

#[derive(Debug)]
pub(super) struct Selection {
    pub(super) head: Option<Sensor>,
    pub(super) wand: Option<Sensor>,
    /// The devices that have them; empty for any.
    pub(super) buttons: Option<String>,
    pub(super) axes: Option<String>,
}

/// What a sender is used for.
#[derive(Clone, Copy, Debug, Default)]
struct Uses {
    head_sensor: Option<u32>,
    wand_sensor: Option<u32>,
    buttons: bool,
    axes: bool,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Pose,
    ButtonChange,
    ButtonStates,
    Axes,
    Other,
}

#[derive(Debug)]
pub(super) struct Parser {
    selection: Selection,
    has_cookie: bool,
    /// Less than one message, between calls.
    unread: Vec<u8>,
    senders: BTreeMap<i32, Uses>,
    kinds: BTreeMap<i32, Kind>,
}

impl Parser {
    pub(super) fn new(selection: Selection) -> Self {
        Self {
            selection,
            has_cookie: false,
            unread: Vec::new(),
            senders: BTreeMap::new(),
            kinds: BTreeMap::new(),
        }
    }

    /// Ids hold for one connection only.
    pub(super) fn restart(&mut self) {
        self.has_cookie = false;
        self.unread.clear();
        self.senders.clear();
        self.kinds.clear();
    }

    pub(super) fn handle_bytes(
        &mut self,
        now: Instant,
        bytes: &[u8],
        inputs: &mut Inputs,
    ) -> Result<(), &'static str> {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(bytes);
        let mut rest = &unread[..];
        // The cookie is as long as a header.
        while let Some((header, after)) = rest.split_first_chunk::<HEADER_BYTES>() {
            if !self.has_cookie {
                if !header.starts_with(MAJOR_VERSION) {
                    return Err("a greeting other than that of VRPN 7");
                }
                (self.has_cookie, rest) = (true, after);
                continue;
            }
            let word = |index: usize| i32::from_be_bytes(header.as_chunks().0[index]);
            let length = usize::try_from(word(0)).ok();
            let length = length.filter(|it| (HEADER_BYTES..=MAX_MESSAGE_BYTES).contains(it));
            let length = length.ok_or("a VRPN message of impossible length")? - HEADER_BYTES;
            let Some((padded, after)) = after.split_at_checked(length.next_multiple_of(8)) else {
                break;
            };
            self.handle_message(now, word(3), word(4), &padded[..length], inputs)
                .ok_or("a malformed VRPN message")?;
            if self.senders.len().max(self.kinds.len()) > MAX_NAMES {
                self.restart();
                return Err("too many VRPN names");
            }
            rest = after;
        }
        unread.drain(..unread.len() - rest.len());
        self.unread = unread;
        Ok(())
    }

    fn handle_message(
        &mut self,
        now: Instant,
        sender: i32,
        kind: i32,
        mut payload: &[u8],
        inputs: &mut Inputs,
    ) -> Option<()> {
        let payload = &mut payload;
        if let NAMES_A_SENDER | NAMES_A_TYPE = kind {
            let length = word(payload)? as usize;
            let name = payload.get(..length)?.split(|&byte| byte == 0).next()?;
            if kind == NAMES_A_SENDER {
                self.senders.insert(sender, self.selection.uses_of(name));
            } else {
                self.kinds.insert(sender, kind_named(name));
            }
            return Some(());
        }
        let uses = self.senders.get(&sender).copied().unwrap_or_default();
        match self.kinds.get(&kind) {
            Some(Kind::Pose) if uses.head_sensor.or(uses.wand_sensor).is_some() => {
                let (sensor, _padding) = (word(payload)?, word(payload)?);
                let (position, quaternion) = (doubles(payload)?, doubles(payload)?);
                let pose = Rotation::normalized(quaternion).map(|rotation| (position, rotation));
                for (body, wanted) in
                    [(Body::Head, uses.head_sensor), (Body::Wand, uses.wand_sensor)]
                {
                    if wanted == Some(sensor) {
                        inputs.set_pose(now, body, pose);
                    }
                }
            }
            Some(Kind::ButtonChange) if uses.buttons => {
                inputs.set_button(word(payload)? as usize, word(payload)? != 0);
            }
            Some(Kind::ButtonStates) if uses.buttons => {
                let count = Some(word(payload)? as usize).filter(|&count| count <= MAX_BUTTONS)?;
                for (button, state) in payload.as_chunks::<4>().0.get(..count)?.iter().enumerate() {
                    inputs.set_button(button, *state != [0; 4]);
                }
            }
            Some(Kind::Axes) if uses.axes => {
                let [count] = doubles(payload)?;
                let count = (0.0..=MAX_AXES as f64).contains(&count).then_some(count as usize)?;
                let values = payload.as_chunks().0.get(..count)?;
                inputs.set_axes(values.iter().copied().map(f64::from_be_bytes));
            }
            _ => {}
        }
        Some(())
    }
}

impl Selection {
    fn uses_of(&self, name: &[u8]) -> Uses {
        let is_it = |device: &String| device.is_empty() || device.as_bytes() == name;
        let index = |sensor: &Option<Sensor>| {
            sensor.as_ref().filter(|it| is_it(&it.device)).map(|it| it.index)
        };
        Uses {
            head_sensor: index(&self.head),
            wand_sensor: index(&self.wand),
            buttons: self.buttons.as_ref().is_some_and(is_it),
            axes: self.axes.as_ref().is_some_and(is_it),
        }
    }
}

fn kind_named(name: &[u8]) -> Kind {
    match name {
        b"vrpn_Tracker Pos_Quat" => Kind::Pose,
        b"vrpn_Button Change" => Kind::ButtonChange,
        b"vrpn_Button States" => Kind::ButtonStates,
        b"vrpn_Analog Channel" => Kind::Axes,
        _ => Kind::Other,
    }
}

fn word(payload: &mut &[u8]) -> Option<u32> {
    take::array(payload).map(u32::from_be_bytes)
}

fn doubles<const N: usize>(payload: &mut &[u8]) -> Option<[f64; N]> {
    let bytes = payload.split_off(..8 * N)?.as_chunks().0;
    Some(std::array::from_fn(|index| f64::from_be_bytes(bytes[index])))
}
