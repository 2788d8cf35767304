#nullable enable
using System.Numerics;

namespace Pulse
{
    /// <summary>Where something is.</summary>
    public readonly struct Placement
    {
        internal readonly LockstepPose raw;

        /// <summary>A placement with all three parts.</summary>
        public Placement(Vector3 position, Quaternion rotation, Vector3 scale) =>
            raw = new LockstepPose { position = position, rotation = rotation, scale = scale };

        internal Placement(LockstepPose raw) => this.raw = raw;

        /// <summary>At a position, neither rotated nor scaled.</summary>
        public static Placement At(Vector3 position) => new Placement(position, Quaternion.Identity, Vector3.One);

        /// <summary>Its position.</summary>
        public Vector3 Position => raw.position;

        /// <summary>Its rotation.</summary>
        public Quaternion Rotation => raw.rotation;

        /// <summary>Its scale along its own axes.</summary>
        public Vector3 Scale => raw.scale;
    }

    /// <summary>An object that the leader moves.</summary>
    public readonly struct SyncedObject
    {
        private readonly LockstepObject raw;

        /// <summary>The object with this id, at this place.</summary>
        public SyncedObject(ulong id, Placement placement) => raw = new LockstepObject { id = id, pose = placement.raw };

        /// <summary>Which one.</summary>
        public ulong Id => raw.id;

        /// <summary>Where it is.</summary>
        public Placement Placement => new Placement(raw.pose);
    }
}
