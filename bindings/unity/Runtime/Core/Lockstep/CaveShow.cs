#nullable enable
using System;
using System.Diagnostics;

namespace Pulse
{
    /// <summary>
    /// One node's part in a show whose payload is a <see cref="Pulse.Bundle"/>: the same few calls for a leader, a follower and
    /// a standby that takes over.
    /// </summary>
    public sealed class CaveShow : IDisposable
    {
        private readonly Layout layout;
        private readonly string name;
        private readonly Viewport[] viewports;
        private readonly Stopwatch leading = new Stopwatch();
        private ulong timeAtTakeover;

        /// <summary>Runs the show on a node, which it then owns. The name is the one in the layout, or <c>leader</c>.</summary>
        public CaveShow(ClusterNode node, Layout layout, string name)
        {
            (Node, this.layout, this.name) = (node, layout, name);
            viewports = layout.Viewports(name);
            Bundle.Head = Placement.At(layout.Head);
        }

        /// <summary>The leader or follower.</summary>
        public ClusterNode Node { get; }

        /// <summary>What the present frame depends on. It is the same on every node.</summary>
        public Bundle Bundle { get; } = new Bundle();

        /// <summary>All that this node draws.</summary>
        public ReadOnlySpan<Viewport> Viewports => viewports;

        /// <summary>Opens the next frame. On the leader, <paramref name="fill"/> adds the input first. Returns false when the show is over.</summary>
        public bool BeginFrame(Action<Bundle> fill)
        {
            if (!Node.IsLeader)
            {
                if (Node.TryBeginFrame(out ReadOnlySpan<byte> payload))
                {
                    Bundle.Decode(payload);
                    return true;
                }
                if (!Node.IsLeader)
                {
                    return false;
                }
                timeAtTakeover = Bundle.TimeNanoseconds;
            }
            leading.Start();
            Bundle.Advance(timeAtTakeover + (ulong)leading.Elapsed.Ticks * 100);
            fill(Bundle);
            Node.BeginFrame(Bundle.Encode());
            return true;
        }

        /// <summary>A viewport's projection for this frame's head, or null while the eye is behind the wall.</summary>
        public Projection? Project(int viewport, float near, float far) =>
            viewports[viewport].Project(layout.EyePosition(name, viewport, Bundle.Head), near, far);

        /// <summary>Leaves the cluster. The layout is still the caller's.</summary>
        public void Dispose()
        {
            Node.Dispose();
            Bundle.Dispose();
        }
    }
}
