#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Pulse
{
    /// <summary>What to draw for one player now. It is large, so take it by <c>ref readonly</c>.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public readonly struct PeerPose
    {
        // The fields of a PulsePose. They are fields and not properties, so that reading one copies no other.
#pragma warning disable CA1051

        /// <summary>Who it is.</summary>
        public readonly Address Address;

        /// <summary>The smoothed state.</summary>
        public readonly AvatarState State;

        /// <summary>The gait that suits the drawn speed.</summary>
        public readonly PulseLocomotion Locomotion;

        /// <summary>What drives the avatar.</summary>
        public readonly PulseSource Source;
#pragma warning restore CA1051
    }

    /// <summary>What else is known of a player.</summary>
    public readonly struct Peer
    {
        private readonly PulsePeer raw;

        internal Peer(PulsePeer raw) => this.raw = raw;

        /// <summary>The time since the player last teleported, if they have.</summary>
        public TimeSpan? SinceTeleport => Span(raw.since_teleport);

        /// <summary>How long the emote has played, which is where a late avatar starts its clip.</summary>
        public TimeSpan? EmoteElapsed => Span(raw.emote_elapsed);

        /// <summary>The emote's mask: 0 for the full body.</summary>
        public int EmoteMask => raw.emote_mask;

        /// <summary>Whether the emote loops, if the player said.</summary>
        public bool? IsEmoteLooping => raw.emote_looping < 0 ? null : raw.emote_looping == 1;

        /// <summary>The profile version last announced, or 0.</summary>
        public uint ProfileVersion => raw.profile_version;

        private static TimeSpan? Span(float seconds) => seconds < 0 ? null : TimeSpan.FromSeconds(seconds);
    }
}
