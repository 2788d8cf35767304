//! Turning a tick's avatars into messages. Observers that need the same bytes share them.

use pulse_proto::pulse::StateField;

use super::avatar::{Avatar, Notice};
use super::codes::FieldMask;
use super::outbox::{Encoded, Outbox};
use super::world::World;
use super::{Outbound, Slot};

/// How many different deltas, and how many reliable messages, of one avatar are kept for sharing.
const DELTA_WAYS: usize = 4;
const NOTICE_WAYS: usize = 2;
/// The schema's numbers: the delta within a server message, and the first code within a delta.
const DELTA_NUMBER: u8 = 3;
const FIRST_CODE_NUMBER: u64 = 5;
/// No delta is longer, so its length takes one byte.
const MAX_DELTA: usize = 128;

/// All that decides a delta's bytes within one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DeltaKey {
    /// How many snapshots the baseline is behind the latest.
    pub(super) lag: u32,
    /// Fields to send even if they have not changed, and fields to leave out even if they have.
    pub(super) overdue: u16,
    pub(super) withheld: u16,
}

/// One avatar's messages of one epoch of the outbox.
#[derive(Clone, Copy, Debug, Default)]
struct Cache {
    epoch: u64,
    /// Each with the changed fields that it leaves out.
    deltas: [Option<(DeltaKey, Encoded, u16)>; DELTA_WAYS],
    notices: [Option<(Notice, Encoded)>; NOTICE_WAYS],
}

#[derive(Debug, Default)]
pub(super) struct Encoder {
    caches: Vec<Cache>,
}

impl Encoder {
    pub(super) fn reserve(&mut self, slots: usize) {
        self.caches.resize(slots, Cache::default());
    }

    #[inline]
    fn cache(&mut self, slot: Slot, outbox: &Outbox) -> &mut Cache {
        let cache = &mut self.caches[usize::from(slot)];
        if cache.epoch != outbox.epoch() {
            *cache = Cache { epoch: outbox.epoch(), ..Cache::default() };
        }
        cache
    }

    /// A value from each cache line that [`delta`](Self::delta) reads here.
    #[inline]
    pub(super) fn sample(&self, slot: Slot) -> u32 {
        let Cache { epoch, deltas: [first, .., last], .. } = &self.caches[usize::from(slot)];
        *epoch as u32 ^ u32::from(first.is_some()) ^ u32::from(last.is_some())
    }

    /// The delta, and the changed fields that it leaves out. `None` if the slot has no avatar.
    #[inline]
    pub(super) fn delta(
        &mut self,
        slot: Slot,
        world: &World,
        key: DeltaKey,
        outbox: &mut Outbox,
    ) -> Option<(Encoded, u16)> {
        let way = key.lag.wrapping_add(u32::from(key.withheld != 0)) as usize % DELTA_WAYS;
        let cached = &mut self.cache(slot, outbox).deltas[way];
        if let Some((_, encoded, left_out)) = cached.filter(|(other, ..)| *other == key) {
            return Some((encoded, left_out));
        }
        let avatar = &world.subject(slot)?.avatar;
        let changed = avatar.changed_within(key.lag);
        let fields = changed & !FieldMask::from(key.withheld) | FieldMask::from(key.overdue);
        let encoded = outbox
            .write(Outbound::Delta, |bytes| write_delta(slot, avatar, key.lag, fields, bytes));
        let left_out = changed as u16 & key.withheld;
        *cached = Some((key, encoded, left_out));
        Some((encoded, left_out))
    }

    /// `None` if there is no such event to tell of.
    pub(super) fn notice(
        &mut self,
        slot: Slot,
        avatar: &Avatar,
        notice: Notice,
        outbox: &mut Outbox,
    ) -> Option<Encoded> {
        let cached = &mut self.cache(slot, outbox).notices;
        if let Some(&(_, shared)) = cached.iter().flatten().find(|(other, _)| *other == notice) {
            return Some(shared);
        }
        let (kind, message) = avatar.compose(slot, notice)?;
        let encoded = outbox.encode(kind, message);
        cached.rotate_right(1);
        cached[0] = Some((notice, encoded));
        Some(encoded)
    }
}

/// Appends the bytes that prost would. In a large crowd nearly every observer has a baseline of
/// its own, and going through prost's types would cost several times as much.
fn write_delta(slot: Slot, avatar: &Avatar, lag: u32, fields: FieldMask, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.extend_from_slice(&[0; MAX_DELTA]);
    let mut writer = Writer { bytes: &mut bytes[start..], length: 2 };
    let (latest, sequence) = (&avatar.latest, avatar.sequence(avatar.latest.version));
    for (number, value) in
        (1..).zip([slot.into(), sequence.wrapping_sub(lag), sequence, latest.tick])
    {
        if value != 0 {
            writer.field(number, value.into());
        }
    }
    let mut rest = fields & latest.codes.present;
    while rest != 0 {
        let field = rest.trailing_zeros() as usize;
        let code = latest.codes.values[field];
        let value = if StateField::ALL[field].is_signed { code as i32 as u64 } else { code.into() };
        writer.field(FIRST_CODE_NUMBER + field as u64, value);
        rest &= rest - 1;
    }
    let length = writer.length;
    (bytes[start], bytes[start + 1]) = (DELTA_NUMBER << 3 | 2, length as u8 - 2);
    bytes.truncate(start + length);
}

struct Writer<'a> {
    bytes: &'a mut [u8],
    length: usize,
}

impl Writer<'_> {
    #[inline]
    fn field(&mut self, number: u64, value: u64) {
        self.varint(number << 3);
        self.varint(value);
    }

    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes[self.length] = value as u8 | 0x80;
            (self.length, value) = (self.length + 1, value >> 7);
        }
        self.bytes[self.length] = value as u8;
        self.length += 1;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use prost::Message as _;
    use pulse_core::UnixTime;
    use pulse_proto::pulse::server_message::Message;
    use pulse_proto::pulse::{PlayerStateDeltaTier0, ServerMessage};

    use super::*;
    use crate::relay::SessionId;
    use crate::relay::codes::FIELD_COUNT;

    fn number() -> impl Strategy<Value = u32> {
        prop_oneof![Just(0), Just(u32::MAX), 0..300_u32, any::<u32>()]
    }

    fn check(values: [u32; FIELD_COUNT], fields: FieldMask, [slot, lag, sequence, tick]: [u32; 4]) {
        let wallet = "0x00000000000000000000000000000000000a0001".parse().unwrap();
        let session = SessionId { wallet, signed_at: UnixTime::default() };
        let mut avatar = Avatar::new(session, None, sequence);
        let values = std::array::from_fn(|i| values[i] >> (32 - StateField::ALL[i].bits));
        (avatar.latest.version, avatar.latest.tick) = (1, tick);
        (avatar.latest.codes.values, avatar.latest.codes.present) =
            (values, (1 << FIELD_COUNT) - 1);
        let delta = PlayerStateDeltaTier0 {
            subject_id: (slot as Slot).into(),
            baseline_seq: sequence.wrapping_sub(lag),
            new_seq: sequence,
            server_tick: tick,
            ..PlayerStateDeltaTier0::from_codes(|i| (fields & 1 << i != 0).then_some(values[i]))
        };
        let mut bytes = Vec::new();
        write_delta(slot as Slot, &avatar, lag, fields, &mut bytes);
        let message = Some(Message::PlayerStateDelta(delta));
        assert_eq!(bytes, ServerMessage { message }.encode_to_vec());
    }

    #[test]
    fn the_longest_delta_fits() {
        check([u32::MAX; FIELD_COUNT], FieldMask::MAX, [u32::MAX, 1, u32::MAX, u32::MAX]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_delta_has_the_bytes_that_prost_gives_it(
            values in prop::array::uniform18(number()),
            fields in any::<FieldMask>(),
            header in prop::array::uniform4(number()),
        ) {
            check(values, fields, header);
        }
    }
}
