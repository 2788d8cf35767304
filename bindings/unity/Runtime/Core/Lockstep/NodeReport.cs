#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Pulse
{
    /// <summary>One node's run so far, as the leader saw it.</summary>
    public readonly unsafe struct NodeReport
    {
#pragma warning disable CS0649 // The library writes it.
        private readonly LockstepNodeReport raw;
#pragma warning restore CS0649

        /// <summary>Its name.</summary>
        public string Name
        {
            get
            {
                LockstepNodeReport copy = raw;
                return Marshal.PtrToStringUTF8((IntPtr)copy.name);
            }
        }

        /// <summary>The frames that it took part in.</summary>
        public ulong Frames => raw.frames;

        /// <summary>The hash that it gave for the last of them, or 0.</summary>
        public ulong StateHash => raw.state_hash;

        /// <summary>The first frame after which its state differed, if there is one.</summary>
        public long? DesyncedAt => raw.desynced_at < 0 ? null : raw.desynced_at;

        /// <summary>How often it was the last follower to finish drawing.</summary>
        public ulong CameLast => raw.came_last;

        /// <summary>Microseconds per frame spent waiting for other nodes.</summary>
        public (float P50, float P99, float Max) Wait => Spans(raw.wait);

        /// <summary>Microseconds per frame spent drawing and presenting.</summary>
        public (float P50, float P99, float Max) Work => Spans(raw.work);

        /// <summary>Microseconds from the opening of a frame until the leader had its report.</summary>
        public (float P50, float P99, float Max) RoundTrip => Spans(raw.round_trip);

        private static (float, float, float) Spans(LockstepPercentiles spans) => (spans.p50_us, spans.p99_us, spans.max_us);
    }
}
