#nullable enable
using System;

namespace Pulse
{
    public sealed unsafe partial class GameClient
    {
        private readonly Buffer<PeerPose> poses = new Buffer<PeerPose>();
        private readonly Buffer<Address> peers = new Buffer<Address>();

        /// <summary>Sets our avatar's state. Call it on every frame: the client decides what is sent and when.</summary>
        public void SetState(AvatarState state) => Check(Native.pulse_client_set_state(Raw, &state.raw));

        /// <summary>Like <see cref="SetState"/>, and observers jump there instead of gliding.</summary>
        public void Teleport(AvatarState state) => Check(Native.pulse_client_teleport(Raw, &state.raw));

        /// <summary>Starts an emote. Without a duration it loops until it is stopped. A mask of 1 is the upper body.</summary>
        public void PlayEmote(string id, TimeSpan duration = default, int mask = 0)
        {
            using var idText = new Utf8(id);
            Check(Native.pulse_client_play_emote(Raw, idText, duration.Milliseconds(), mask));
        }

        /// <summary>Holds an emote whose clip must load first, until <see cref="SetEmotePlaying"/> says true.</summary>
        public void RequestEmote(string id, TimeSpan duration = default, int mask = 0)
        {
            using var idText = new Utf8(id);
            Check(Native.pulse_client_request_emote(Raw, idText, duration.Milliseconds(), mask));
        }

        /// <summary>Says whether our avatar is playing an emote. It may be called on every frame.</summary>
        public void SetEmotePlaying(bool playing) => Check(Native.pulse_client_set_emote_playing(Raw, playing));

        /// <summary>Ends the playing emote and discards a held one.</summary>
        public void StopEmote() => Check(Native.pulse_client_stop_emote(Raw));

        /// <summary>Says whether a clip loops, for the scenes that watch others play it.</summary>
        public void SetEmoteLooping(string id, bool looping)
        {
            using var idText = new Utf8(id);
            Check(Native.pulse_client_set_emote_looping(Raw, idText, looping));
        }

        /// <summary>Every player who has a position, in one native call. The span is valid until the next call of this.</summary>
        public ReadOnlySpan<PeerPose> Poses() => poses.Read(this, (self, items, capacity, count) =>
            Native.pulse_client_poses(self.Raw, (PulsePose*)items, capacity, count));

        /// <summary>Every player, also those without a position. The span is valid until the next call of this.</summary>
        public ReadOnlySpan<Address> Peers() => peers.Read(this, (self, items, capacity, count) =>
            Native.pulse_client_peers(self.Raw, (PulseAddress*)items, capacity, count));

        /// <summary>What else is known of a player who is here.</summary>
        public Peer? Peer(Address address)
        {
            PulsePeer peer;
            return Check(Native.pulse_client_peer(Raw, (PulseAddress*)&address, &peer)) ? new Peer(peer) : null;
        }

        /// <summary>A player's name, once their profile is known. The player chose it.</summary>
        public string? PeerName(Address address) => text.ReadText((this, address), (state, buffer, capacity, size) =>
            Native.pulse_client_peer_name(state.Item1.Raw, (PulseAddress*)&state.address, (byte*)buffer, capacity, size));

        /// <summary>A player's profile as JSON, with every key that it came with.</summary>
        public string? PeerProfile(Address address) => text.ReadText((this, address), (state, buffer, capacity, size) =>
            Native.pulse_client_peer_profile(state.Item1.Raw, (PulseAddress*)&state.address, (byte*)buffer, capacity, size));

        /// <summary>The id of the emote that a player is playing.</summary>
        public string? PeerEmote(Address address) => text.ReadText((this, address), (state, buffer, capacity, size) =>
            Native.pulse_client_peer_emote(state.Item1.Raw, (PulseAddress*)&state.address, (byte*)buffer, capacity, size));

        /// <summary>Supplies a profile that the application fetched.</summary>
        public void SetPeerProfile(Address address, string json)
        {
            using var jsonText = new Utf8(json);
            Check(Native.pulse_client_set_peer_profile(Raw, (PulseAddress*)&address, jsonText));
        }

        /// <summary>Changes where profiles are fetched from. A service needs its URL.</summary>
        public void SetProfileSource(PulseProfileSource source, string? url = null)
        {
            using var urlText = new Utf8(url);
            Check(Native.pulse_client_set_profile_source(Raw, (uint)source, urlText));
        }

        /// <summary>Replaces the list of blocked wallets. Their avatars, chat, reactions and voices are hidden.</summary>
        public void SetBlocked(ReadOnlySpan<Address> wallets)
        {
            fixed (Address* start = wallets)
            {
                Check(Native.pulse_client_set_blocked(Raw, (PulseAddress*)start, (nuint)wallets.Length));
            }
        }

        /// <summary>Replaces the list of muted wallets. Their chat and voices are hidden, and their avatars stay.</summary>
        public void SetMuted(ReadOnlySpan<Address> wallets)
        {
            fixed (Address* start = wallets)
            {
                Check(Native.pulse_client_set_muted(Raw, (PulseAddress*)start, (nuint)wallets.Length));
            }
        }
    }
}
