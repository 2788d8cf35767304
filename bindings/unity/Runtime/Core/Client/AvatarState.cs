#nullable enable
using System.Numerics;

namespace Pulse
{
    /// <summary>One moment of an avatar, in Unity's own axes: metres, Y up, +X east and +Z north. Angles are degrees.</summary>
    public struct AvatarState
    {
        internal PulseAvatarState raw;

        /// <summary>An avatar that stands still on the ground, facing +Z.</summary>
        public static AvatarState At(Vector3 position) => new AvatarState { Position = position, Flags = PulseAvatarFlags.Grounded };

        /// <summary>The world position of the feet.</summary>
        public Vector3 Position { readonly get => raw.position; set => raw.position = value; }

        /// <summary>Metres per second.</summary>
        public Vector3 Velocity { readonly get => raw.velocity; set => raw.velocity = value; }

        /// <summary>The heading: 0 faces +Z and 90 faces +X.</summary>
        public float Yaw { readonly get => raw.yaw; set => raw.yaw = value; }

        /// <summary>The animation blend: 0 idle, 1 walk, 2 jog, 3 run.</summary>
        public float MovementBlend { readonly get => raw.movement_blend; set => raw.movement_blend = value; }

        /// <summary>The sliding blend, from 0 to 1.</summary>
        public float SlideBlend { readonly get => raw.slide_blend; set => raw.slide_blend = value; }

        /// <summary>The world heading of the head. It counts only with its flag.</summary>
        public float HeadYaw { readonly get => raw.head_yaw; set => raw.head_yaw = value; }

        /// <summary>The pitch of the head, positive looking down. It counts only with its flag.</summary>
        public float HeadPitch { readonly get => raw.head_pitch; set => raw.head_pitch = value; }

        /// <summary>The world point that the avatar points at. It counts only with its flag.</summary>
        public Vector3 PointAt { readonly get => raw.point_at; set => raw.point_at = value; }

        /// <summary>The glider: 0 closed, 1 opening, 2 gliding, 3 closing.</summary>
        public int Glide { readonly get => raw.glide; set => raw.glide = value; }

        /// <summary>Jumps since the avatar left the ground.</summary>
        public int JumpCount { readonly get => raw.jump_count; set => raw.jump_count = value; }

        /// <summary>What the avatar is doing, and which of the optional values count.</summary>
        public PulseAvatarFlags Flags { readonly get => (PulseAvatarFlags)raw.flags; set => raw.flags = (uint)value; }
    }
}
