#nullable enable
using System;
using System.Diagnostics.CodeAnalysis;

namespace Pulse
{
    /// <summary>
    /// A leader or a follower. A frame is: begin, draw, <see cref="SwapBarrier"/>, present, <see cref="EndFrame"/>. The calls
    /// block, and throw with <see cref="PulseStatus.Stopped"/> once the cluster has stopped.
    /// </summary>
    public sealed unsafe class ClusterNode : NativeObject
    {
        /// <summary>The name of the leader, where a node of a layout is asked for.</summary>
        public const string LeaderName = "leader";

        private readonly Buffer<byte> payload = new Buffer<byte>(), message = new Buffer<byte>();

        private ClusterNode(string? address, string name, NodeOptions options, bool isFromLayout = false)
        {
            using Utf8 addressText = new Utf8(address), nameText = new Utf8(name), names = new Utf8(options.FollowerNames);
            using Utf8 buildId = new Utf8(options.BuildId), secret = new Utf8(options.Secret), record = new Utf8(options.RecordPath);
            using Utf8 standby = new Utf8(options.Standby), standbyAddress = new Utf8(options.StandbyAddress);
            fixed (byte* joinData = options.JoinData.Span)
            {
                var raw = new LockstepOptions
                {
                    size = (nuint)sizeof(LockstepOptions),
                    layout = options.Layout == null ? null : options.Layout.Raw,
                    follower_names = names.List,
                    follower_count = (nuint)(options.FollowerNames?.Count ?? options.FollowerCount),
                    build_id = buildId,
                    secret = secret,
                    join_data = joinData,
                    join_data_size = (nuint)options.JoinData.Length,
                    standby = standby,
                    standby_address = standbyAddress,
                    record_path = record,
                    join_timeout_ms = options.JoinTimeout.Milliseconds(),
                    first_frame_timeout_ms = options.FirstFrameTimeout.Milliseconds(),
                    frame_timeout_ms = options.FrameTimeout.Milliseconds(),
                    takeover_timeout_ms = options.TakeoverTimeout.Milliseconds(),
                    loss_policy = (uint)options.LossPolicy,
                    swap_barrier = options.SwapBarrier ? 1u : 0u,
                };
                IsLeader = name == LeaderName;
                LockstepNode* node;
                PulseStatus status = isFromLayout ? Native.lockstep_node_new(nameText, addressText, &raw, &node)
                    : IsLeader ? Native.lockstep_leader_new(addressText, &raw, &node)
                    : Native.lockstep_follower_new(addressText, nameText, &raw, &node);
                GC.KeepAlive(options);
                status.Check();
                SetHandle((IntPtr)node);
            }
        }

        /// <summary>Whether this node leads, from the start or since it took over.</summary>
        public bool IsLeader { get; private set; }

        /// <summary>The number of the latest frame, counting from 0.</summary>
        public ulong Frame { get; private set; }

        /// <summary>A leader's port, unless it runs alone.</summary>
        public int? Port
        {
            get
            {
                ushort port;
                return Check(Native.lockstep_leader_port(Raw, &port)) ? port : null;
            }
        }

        private LockstepNode* Raw => (LockstepNode*)Id;

        /// <summary>A leader that listens on <c>HOST:PORT</c> or, for null, runs alone.</summary>
        public static ClusterNode Lead(string? address, NodeOptions options) => new ClusterNode(address, LeaderName, options);

        /// <summary>A follower that asks the leader at <c>HOST:PORT</c> for the seat of this name.</summary>
        public static ClusterNode Follow(string leader, string name, NodeOptions options) => new ClusterNode(leader, name, options);

        /// <summary>Leads or follows as the layout in the options says. Without <paramref name="leader"/>, its address is the layout's.</summary>
        public static ClusterNode Start(string name, NodeOptions options, string? leader = null) =>
            new ClusterNode(leader, name, options, isFromLayout: true);

        /// <summary>Waits until the cluster has gathered, or for about this long; zero waits for ever. Returns whether it has.</summary>
        public bool Gather(TimeSpan limit = default)
        {
            Check(Native.lockstep_node_set_wait_limit(Raw, limit.Milliseconds()));
            PulseStatus status = IsLeader ? Native.lockstep_leader_wait_for_followers(Raw) : Native.lockstep_follower_join(Raw, null);
            Check(Native.lockstep_node_set_wait_limit(Raw, 0));
            return status != PulseStatus.Cancelled && Check(status);
        }

        /// <summary>The leader's join data, once a follower has joined.</summary>
        public byte[]? JoinData()
        {
            var copy = new Buffer<byte>();
            return copy.TryRead(this, (self, buffer, capacity, size) => Native.lockstep_follower_join_data(self.Raw, (byte*)buffer, capacity, size))
                ? copy.Filled.ToArray()
                : null;
        }

        /// <summary>The state from which a follower starts, if it is rejoining.</summary>
        public byte[]? Snapshot()
        {
            var copy = new Buffer<byte>();
            return copy.TryRead(this, (self, buffer, capacity, size) => Native.lockstep_follower_snapshot(self.Raw, (byte*)buffer, capacity, size))
                ? copy.Filled.ToArray()
                : null;
        }

        /// <summary>As the leader, opens a frame with this payload.</summary>
        public void BeginFrame(ReadOnlySpan<byte> bytes)
        {
            ulong number;
            fixed (byte* start = bytes)
            {
                Check(Native.lockstep_leader_begin_frame(Raw, start, (nuint)bytes.Length, &number));
            }
            Frame = number;
        }

        /// <summary>
        /// As a follower, waits for the next frame. Returns false when the show is over, or when this node has become the
        /// <see cref="IsLeader">leader</see>. The payload is valid until the next call of this.
        /// </summary>
        public bool TryBeginFrame(out ReadOnlySpan<byte> bytes)
        {
            ulong number;
            PulseStatus status = Native.lockstep_follower_begin_frame(Raw, &number);
            IsLeader |= status == PulseStatus.TookOver;
            bytes = default;
            if (!Check(status))
            {
                return false;
            }
            Frame = number;
            bytes = payload.Read(this, (self, buffer, capacity, size) =>
                Native.lockstep_follower_payload(self.Raw, (byte*)buffer, capacity, size));
            return true;
        }

        /// <summary>Waits until every node has drawn the frame, if the swap barrier is on.</summary>
        public void SwapBarrier() => Check(Native.lockstep_node_swap_barrier(Raw));

        /// <summary>Ends the frame. A leader waits for every follower, and compares their hashes with its own.</summary>
        public void EndFrame(ulong? stateHash = null)
        {
            ulong hash = stateHash.GetValueOrDefault();
            Check(Native.lockstep_node_end_frame(Raw, stateHash.HasValue ? &hash : null));
        }

        /// <summary>Tells the cluster not to count the next span as a stall, as before a level load.</summary>
        public void AnnounceLongFrame(TimeSpan span) =>
            Check(Native.lockstep_node_announce_long_frame(Raw, span.Milliseconds()));

        /// <summary>Whether a follower is waiting to rejoin. A leader asks between frames.</summary>
        public bool NeedsSnapshot()
        {
            bool result;
            Check(Native.lockstep_leader_needs_snapshot(Raw, &result));
            return result;
        }

        /// <summary>Lets the waiting followers back in, with the state that the last frame left.</summary>
        public void SupplySnapshot(ReadOnlySpan<byte> state)
        {
            fixed (byte* start = state)
            {
                Check(Native.lockstep_leader_supply_snapshot(Raw, start, (nuint)state.Length));
            }
        }

        /// <summary>Takes the next thing that an operator would want to know.</summary>
        public bool PollEvent(out LockstepEventKind kind, [NotNullWhen(true)] out string? text)
        {
            LockstepEventKind found = default;
            text = message.ReadText((this, (IntPtr)(&found)), (state, buffer, capacity, size) =>
                Native.lockstep_node_poll_event(state.Item1.Raw, (LockstepEventKind*)state.Item2, (byte*)buffer, capacity, size));
            kind = found;
            return text != null;
        }

        /// <summary>The leader's own report, and then each follower's.</summary>
        public NodeReport[] Report() => new Buffer<NodeReport>().Read(this, (self, items, capacity, count) =>
            Native.lockstep_leader_report(self.Raw, (LockstepNodeReport*)items, capacity, count)).ToArray();

        /// <summary>Ends the present wait, or else the next, with <see cref="PulseStatus.Cancelled"/>. Any thread may call it.</summary>
        public void Cancel() => Check(Native.lockstep_node_cancel(Raw));

        /// <summary>As the leader, ends the show. Disposing of a leader that has not finished stops the cluster as a failure.</summary>
        public void Finish() => Check(Native.lockstep_leader_finish(Raw));

        /// <summary>Leaves the cluster as a failure, with a message for every node's operator.</summary>
        public void Quit(string reason)
        {
            using var reasonText = new Utf8(reason);
            Check(Native.lockstep_node_quit(Raw, reasonText));
        }

        private protected override PulseStatus Free(void* id) => Native.lockstep_node_free((LockstepNode*)id);
    }
}
