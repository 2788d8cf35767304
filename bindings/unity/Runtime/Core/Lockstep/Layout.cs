#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;

namespace Pulse
{
    /// <summary>A checked rig. Where a method takes a node, that is a follower's name, or <c>leader</c>.</summary>
    public sealed unsafe class Layout : NativeObject
    {
        private readonly LockstepLayoutInfo info;

        private Layout(string source, bool isPath)
        {
            using var text = new Utf8(source);
            LockstepLayout* layout;
            (isPath ? Native.lockstep_layout_load(text, &layout) : Native.lockstep_layout_parse(text, &layout)).Check();
            SetHandle((IntPtr)layout);
            LockstepLayoutInfo read;
            Check(Native.lockstep_layout_info(Raw, &read));
            info = read;
            Nodes = Enumerable.Range(0, (int)info.node_count).Select(NodeName).ToArray();
        }

        /// <summary>The followers' names, in the file's order.</summary>
        public IReadOnlyList<string> Nodes { get; }

        /// <summary>A hash of what the file means.</summary>
        public ulong Hash => info.hash;

        /// <summary>Where the viewer's head is when nothing tracks it, in the rig's axes.</summary>
        public Vector3 Head => info.head;

        /// <summary>The port that the leader listens on.</summary>
        public int LeaderPort => (int)info.leader_port;

        /// <summary>The follower that takes over if the leader dies.</summary>
        public string? Standby => info.standby < 0 ? null : Nodes[info.standby];

        internal LockstepLayout* Raw => (LockstepLayout*)Id;

        /// <summary>Reads a layout file.</summary>
        public static Layout Load(string path) => new Layout(path, isPath: true);

        /// <summary>Reads the text of a layout file.</summary>
        public static Layout Parse(string text) => new Layout(text, isPath: false);

        /// <summary>A node's machine, if the layout says.</summary>
        public string? Host(string node) => new Buffer<byte>().ReadText(node, (node, buffer, capacity, size) =>
        {
            using var name = new Utf8(node);
            return Native.lockstep_layout_host(Raw, name, (byte*)buffer, capacity, size);
        });

        /// <summary>A node's windows.</summary>
        public Window[] Windows(string node) => new Buffer<Window>().Read(node, (node, items, capacity, count) =>
        {
            using var name = new Utf8(node);
            return Native.lockstep_layout_windows(Raw, name, (LockstepWindow*)items, capacity, count);
        }).ToArray();

        /// <summary>All that a node draws.</summary>
        public Viewport[] Viewports(string node) => new Buffer<Viewport>().Read(node, (node, items, capacity, count) =>
        {
            using var name = new Utf8(node);
            return Native.lockstep_layout_viewports(Raw, name, (LockstepViewport*)items, capacity, count);
        }).ToArray();

        /// <summary>Where the eye of a node's viewport is, in the rig's axes.</summary>
        public Vector3 EyePosition(string node, int viewport, Placement head)
        {
            using var name = new Utf8(node);
            PulseVector eye;
            Check(Native.lockstep_layout_eye_position(Raw, name, (uint)viewport, &head.raw, &eye));
            return eye;
        }

        private protected override PulseStatus Free(void* id) => Native.lockstep_layout_free((LockstepLayout*)id);

        private string NodeName(int index) => new Buffer<byte>().ReadText((uint)index, (index, buffer, capacity, size) =>
            Native.lockstep_layout_node_name(Raw, index, (byte*)buffer, capacity, size))!;
    }
}
