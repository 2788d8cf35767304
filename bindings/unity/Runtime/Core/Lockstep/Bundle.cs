#nullable enable
using System;

namespace Pulse
{
    /// <summary>
    /// Everything that one frame depends on. Keep one from frame to frame, and it makes no garbage. A span that a method
    /// returns is valid until the next call of that method.
    /// </summary>
    public sealed unsafe class Bundle : NativeObject
    {
        private readonly Buffer<byte> encoded = new Buffer<byte>(), extra = new Buffer<byte>();
        private readonly Buffer<float> axes = new Buffer<float>();
        private readonly Buffer<uint> held = new Buffer<uint>();
        private readonly Buffer<SyncedObject> objects = new Buffer<SyncedObject>();
        private readonly Buffer<Occurrence> occurrences = new Buffer<Occurrence>();

        /// <summary>An empty bundle.</summary>
        public Bundle()
        {
            LockstepBundle* bundle;
            Native.lockstep_bundle_new(&bundle).Check();
            SetHandle((IntPtr)bundle);
        }

        /// <summary>Nanoseconds since the show began.</summary>
        public ulong TimeNanoseconds => Header().time_ns;

        /// <summary>Nanoseconds since the previous frame.</summary>
        public ulong DeltaNanoseconds => Header().delta_ns;

        /// <summary>The viewer's head, in the rig's axes.</summary>
        public Placement Head
        {
            get => new Placement(Header().head);
            set => Check(Native.lockstep_bundle_set_tracking(Raw, &value.raw, null));
        }

        /// <summary>The viewer's wand, in the rig's axes.</summary>
        public Placement Wand
        {
            get => new Placement(Header().wand);
            set => Check(Native.lockstep_bundle_set_tracking(Raw, null, &value.raw));
        }

        private LockstepBundle* Raw => (LockstepBundle*)Id;

        /// <summary>Moves on to a frame at this time. Head, wand, axes and held buttons stay, and the rest is cleared.</summary>
        public void Advance(ulong timeNanoseconds) => Check(Native.lockstep_bundle_advance(Raw, timeNanoseconds));

        /// <summary>Replaces the analogue inputs.</summary>
        public void SetAxes(ReadOnlySpan<float> values)
        {
            fixed (float* start = values)
            {
                Check(Native.lockstep_bundle_set_axes(Raw, start, (nuint)values.Length));
            }
        }

        /// <summary>Says whether a button is down. A change becomes an occurrence.</summary>
        public void SetButton(uint button, bool isDown) => Check(Native.lockstep_bundle_set_button(Raw, button, isDown));

        /// <summary>Adds objects to this frame.</summary>
        public void AddObjects(ReadOnlySpan<SyncedObject> moved)
        {
            fixed (SyncedObject* start = moved)
            {
                Check(Native.lockstep_bundle_add_objects(Raw, (LockstepObject*)start, (nuint)moved.Length));
            }
        }

        /// <summary>Adds a collision or a custom event to this frame.</summary>
        public void Add(Occurrence occurrence) => Check(Native.lockstep_bundle_add_occurrence(Raw, &occurrence.raw));

        /// <summary>Replaces this frame's extra bytes.</summary>
        public void SetExtra(ReadOnlySpan<byte> bytes)
        {
            fixed (byte* start = bytes)
            {
                Check(Native.lockstep_bundle_set_extra(Raw, start, (nuint)bytes.Length));
            }
        }

        /// <summary>The bundle as a frame's payload.</summary>
        public ReadOnlySpan<byte> Encode() => encoded.Read(this, (self, items, capacity, count) =>
            Native.lockstep_bundle_encode(self.Raw, (byte*)items, capacity, count));

        /// <summary>Replaces the bundle with the one in a payload.</summary>
        public void Decode(ReadOnlySpan<byte> payload)
        {
            fixed (byte* start = payload)
            {
                Check(Native.lockstep_bundle_decode(Raw, start, (nuint)payload.Length));
            }
        }

        /// <summary>The analogue inputs.</summary>
        public ReadOnlySpan<float> Axes() => axes.Read(this, (self, items, capacity, count) =>
            Native.lockstep_bundle_axes(self.Raw, (float*)items, capacity, count));

        /// <summary>The buttons that are down.</summary>
        public ReadOnlySpan<uint> Held() => held.Read(this, (self, items, capacity, count) =>
            Native.lockstep_bundle_held(self.Raw, (uint*)items, capacity, count));

        /// <summary>This frame's objects.</summary>
        public ReadOnlySpan<SyncedObject> Objects() => objects.Read(this, (self, items, capacity, count) =>
            Native.lockstep_bundle_objects(self.Raw, (LockstepObject*)items, capacity, count));

        /// <summary>What happened since the previous frame, in order.</summary>
        public ReadOnlySpan<Occurrence> Occurrences() => occurrences.Read(this, (self, items, capacity, count) =>
            Native.lockstep_bundle_occurrences(self.Raw, (LockstepOccurrence*)items, capacity, count));

        /// <summary>This frame's extra bytes.</summary>
        public ReadOnlySpan<byte> Extra() => extra.Read(this, (self, items, capacity, count) =>
            Native.lockstep_bundle_extra(self.Raw, (byte*)items, capacity, count));

        private protected override PulseStatus Free(void* id) => Native.lockstep_bundle_free((LockstepBundle*)id);

        private LockstepBundleHeader Header()
        {
            LockstepBundleHeader header;
            Check(Native.lockstep_bundle_header(Raw, &header));
            return header;
        }
    }
}
