//! Avatars as rows of numbers, laid out as `ts/poses.ts` says.

use js_sys::Float32Array;
use pulse_web::clock;
use pulse_web::pulse_core::roster::Source;
use pulse_web::pulse_core::{Address, AvatarState, Instant};
use wasm_bindgen::prelude::*;

use crate::{Core, Outcome};

const STRIDE: usize = 18;
const FLAGS: usize = 16;
// The flags above the state's own five.
const VISIBLE: u16 = 1 << 5;
const TELEPORTED: u16 = 1 << 6;
const ON_PULSE: u16 = 1 << 7;

type Row = [f32; STRIDE];

/// The last frame's rows, and whose they are.
#[derive(Debug, Default)]
pub(crate) struct Poses {
    rows: Vec<Row>,
    addresses: Vec<Address>,
    read_at: Instant,
}

#[wasm_bindgen]
impl Core {
    /// Returns whether the rows now belong to other peers.
    pub fn update_poses(&mut self, millis: f64) -> bool {
        let (client, now) = (self.client.lock(), clock::at_millis(millis));
        let Poses { rows, addresses, read_at } = &mut self.poses;
        let peers = client.peers();
        let mut has_changed = peers.len() != rows.len();
        rows.resize(peers.len(), Row::default());
        addresses.resize(peers.len(), Address::from_bytes([0; 20]));
        let since = Some(std::mem::replace(read_at, now));
        for ((peer, row), address) in peers.zip(rows).zip(addresses) {
            if !is_same(address, &peer.address()) {
                (*address, has_changed) = (peer.address(), true);
            }
            let flags = flag(peer.source() == Source::Pulse, ON_PULSE)
                | flag(peer.teleported_at() > since, TELEPORTED);
            match &peer.pose(now) {
                Some(pose) => write(row, &pose.state, flags | VISIBLE, pose.locomotion as u8),
                None => write(row, &AvatarState::default(), flags, 0),
            }
        }
        has_changed
    }

    pub fn pose_addresses(&self) -> Vec<String> {
        self.poses.addresses.iter().map(Address::to_string).collect()
    }

    pub fn copy_poses(&self, target: &Float32Array) {
        target.copy_from(self.poses.rows.as_flattened());
    }

    pub fn set_state(&self, row: &[f32], is_teleport: bool) -> Outcome {
        let state = read(row.try_into()?);
        Ok(self.with(|client, now| match is_teleport {
            true => client.teleport(now, &state),
            false => client.set_state(now, &state),
        })?)
    }
}

/// By words, since `==` becomes a call that compares one byte at a time.
#[inline]
fn is_same(a: &Address, b: &Address) -> bool {
    let words = |address: &Address| {
        let (words, _) = address.as_bytes().as_chunks::<4>();
        [0, 1, 2, 3, 4].map(|index| u32::from_ne_bytes(words[index]))
    };
    let ([a0, a1, a2, a3, a4], [b0, b1, b2, b3, b4]) = (words(a), words(b));
    (a0 ^ b0) | (a1 ^ b1) | (a2 ^ b2) | (a3 ^ b3) | (a4 ^ b4) == 0
}

#[inline(always)]
fn flag(is_set: bool, bit: u16) -> u16 {
    if is_set { bit } else { 0 }
}

#[inline(always)]
fn write(row: &mut Row, state: &AvatarState, flags: u16, locomotion: u8) {
    let flags = flags
        | flag(state.grounded, 1)
        | flag(state.long_jump, 2)
        | flag(state.long_fall, 4)
        | flag(state.falling, 8)
        | flag(state.stunned, 16);
    let ([x, y, z], [vx, vy, vz]) = (state.position, state.velocity);
    let [px, py, pz] = state.point_at.unwrap_or([f32::NAN; 3]);
    *row = [
        x,
        y,
        z,
        state.yaw,
        vx,
        vy,
        vz,
        state.movement_blend,
        state.slide_blend,
        state.head_yaw.unwrap_or(f32::NAN),
        state.head_pitch.unwrap_or(f32::NAN),
        px,
        py,
        pz,
        i32::from(state.glide) as f32,
        state.jump_count as f32,
        flags.into(),
        locomotion.into(),
    ];
}

fn read(row: &Row) -> AvatarState {
    let vector = |at: usize| [row[at], row[at + 1], row[at + 2]];
    let is_set = |at: usize| !row[at].is_nan();
    let has = |bit: u16| row[FLAGS] as u16 & bit != 0;
    let mut state = AvatarState::at(vector(0));
    (state.yaw, state.velocity) = (row[3], vector(4));
    (state.movement_blend, state.slide_blend) = (row[7], row[8]);
    (state.head_yaw, state.head_pitch) =
        (is_set(9).then_some(row[9]), is_set(10).then_some(row[10]));
    state.point_at = is_set(11).then(|| vector(11));
    (state.glide, state.jump_count) = ((row[14] as i32).into(), row[15] as i32);
    [state.grounded, state.long_jump, state.long_fall, state.falling, state.stunned] =
        [1, 2, 4, 8, 16].map(has);
    state
}
