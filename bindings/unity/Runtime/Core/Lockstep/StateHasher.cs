#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Pulse
{
    /// <summary>Hashes state for desync detection, with the same result as in Rust and C.</summary>
    public readonly unsafe struct StateHasher
    {
        // Relative to the hash of nothing, so that the default value is an empty hasher.
        private readonly ulong offset;

        private StateHasher(ulong hash) => offset = hash ^ Native.lockstep_hash_start();

        /// <summary>Adds bytes, without their length.</summary>
        public StateHasher Bytes(ReadOnlySpan<byte> bytes)
        {
            ulong hash = Finish();
            fixed (byte* start = bytes)
            {
                Native.lockstep_hash_bytes(&hash, start, (nuint)bytes.Length).Check();
            }
            return new StateHasher(hash);
        }

        /// <summary>Adds an integer.</summary>
        public StateHasher U64(ulong value) => Bytes(new ReadOnlySpan<byte>(&value, sizeof(ulong)));

        /// <summary>Adds floats by their bits.</summary>
        public StateHasher Floats(ReadOnlySpan<float> values) => Bytes(MemoryMarshal.AsBytes(values));

        /// <summary>The hash of all that was added.</summary>
        public ulong Finish() => offset ^ Native.lockstep_hash_start();
    }
}
