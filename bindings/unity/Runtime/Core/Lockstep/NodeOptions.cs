#nullable enable
using System;
using System.Collections.Generic;

namespace Pulse
{
    /// <summary>The settings of a leader or a follower. A span of zero and an empty text leave the default.</summary>
    public sealed class NodeOptions
    {
        /// <summary>The rig. A leader waits for its nodes, and nodes with different layouts refuse each other.</summary>
        public Layout? Layout { get; set; }

        /// <summary>For a leader without a layout: the followers' names.</summary>
        public IReadOnlyList<string>? FollowerNames { get; set; }

        /// <summary>For a leader without a layout or names: how many followers to wait for.</summary>
        public int FollowerCount { get; set; }

        /// <summary>Nodes with another build id are refused.</summary>
        public string? BuildId { get; set; }

        /// <summary>Nodes that do not know this are refused.</summary>
        public string? Secret { get; set; }

        /// <summary>For a leader: what each follower receives before its first frame, such as random seeds.</summary>
        public ReadOnlyMemory<byte> JoinData { get; set; }

        /// <summary>For a leader: the follower that takes over if it dies, unless the layout names one.</summary>
        public string? Standby { get; set; }

        /// <summary>For that follower: the <c>HOST:PORT</c> on which it listens. A layout's standby finds a free port.</summary>
        public string? StandbyAddress { get; set; }

        /// <summary>A new file to record the run to.</summary>
        public string? RecordPath { get; set; }

        /// <summary>How long a leader waits for its followers (for ever), or a follower for a seat (5 s).</summary>
        public TimeSpan JoinTimeout { get; set; }

        /// <summary>How long a node may take over its first frame (for ever).</summary>
        public TimeSpan FirstFrameTimeout { get; set; }

        /// <summary>How long a node may take over a later frame (for ever).</summary>
        public TimeSpan FrameTimeout { get; set; }

        /// <summary>For a leader: how long its standby waits for the others (5 s).</summary>
        public TimeSpan TakeoverTimeout { get; set; }

        /// <summary>For a leader: what the loss of a follower does.</summary>
        public LockstepLossPolicy LossPolicy { get; set; }

        /// <summary>For a leader: whether no node may present a frame until all have drawn it.</summary>
        public bool SwapBarrier { get; set; }
    }
}
