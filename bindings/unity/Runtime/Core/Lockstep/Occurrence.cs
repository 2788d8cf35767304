#nullable enable
using System.Numerics;

namespace Pulse
{
    /// <summary>Something that happened on the leader since the previous frame.</summary>
    public readonly struct Occurrence
    {
        internal readonly LockstepOccurrence raw;

        private Occurrence(LockstepOccurrenceKind kind, uint code, ulong first, ulong second, Vector3 point) =>
            raw = new LockstepOccurrence { kind = (uint)kind, code = code, first = first, second = second, point = point };

        /// <summary>Two objects touched.</summary>
        public static Occurrence Collision(ulong first, ulong second, Vector3 point) =>
            new Occurrence(LockstepOccurrenceKind.Collision, 0, first, second, point);

        /// <summary>An event of the application's own.</summary>
        public static Occurrence Custom(uint code, ulong argument) =>
            new Occurrence(LockstepOccurrenceKind.Custom, code, argument, 0, default);

        /// <summary>What happened.</summary>
        public LockstepOccurrenceKind Kind => (LockstepOccurrenceKind)raw.kind;

        /// <summary>A button, or the application's own kind.</summary>
        public uint Code => raw.code;

        /// <summary>An object, or an argument.</summary>
        public ulong First => raw.first;

        /// <summary>The other object.</summary>
        public ulong Second => raw.second;

        /// <summary>Where they touched.</summary>
        public Vector3 Point => raw.point;
    }
}
