#nullable enable
using System;
using System.Collections.Generic;

namespace Pulse
{
    public sealed unsafe partial class GameClient
    {
        private readonly Buffer<byte> batch = new Buffer<byte>();

        /// <summary>Says that a scene is running, or has reloaded. The first parcel is its base.</summary>
        public void StartScene(string sceneId, ReadOnlySpan<Parcel> parcels)
        {
            using var sceneIdText = new Utf8(sceneId);
            fixed (Parcel* start = parcels)
            {
                Check(Native.pulse_client_start_scene(Raw, sceneIdText, (PulseParcel*)start, (nuint)parcels.Length));
            }
        }

        /// <summary>Says that a scene without parcels is running, such as a portable experience.</summary>
        public void StartGlobalScene(string sceneId)
        {
            using var sceneIdText = new Utf8(sceneId);
            Check(Native.pulse_client_start_global_scene(Raw, sceneIdText));
        }

        /// <summary>Says that a scene has stopped.</summary>
        public void StopScene(string sceneId)
        {
            using var sceneIdText = new Utf8(sceneId);
            Check(Native.pulse_client_stop_scene(Raw, sceneIdText));
        }

        /// <summary>The CRDT messages that a scene has yet to hear. The span is valid until the next call of this.</summary>
        public ReadOnlySpan<byte> PollSceneBatch(string sceneId) => batch.Read((this, sceneId), (state, buffer, capacity, size) =>
        {
            using var id = new Utf8(state.sceneId);
            return Native.pulse_client_poll_scene_batch(state.Item1.Raw, id, (byte*)buffer, capacity, size);
        });

        /// <summary>Sends a scene's message to its other copies. A recipient is an address or <c>authoritative-server</c>.</summary>
        public void SendSceneMessage(
            string sceneId, PulseSceneMessageKind kind, ReadOnlySpan<byte> payload, IReadOnlyList<string>? recipients = null)
        {
            using Utf8 id = new Utf8(sceneId), names = new Utf8(recipients);
            fixed (byte* start = payload)
            {
                Check(Native.pulse_client_send_scene_message(
                    Raw, id, (uint)kind, start, (nuint)payload.Length, names.List, (nuint)(recipients?.Count ?? 0)));
            }
        }

        /// <summary>Asks whether we may enter a scene. One <see cref="PulseEventKind.SceneAccess"/> answers.</summary>
        public void CheckSceneAccess(string realmName, string sceneId)
        {
            using var realmNameText = new Utf8(realmName);
            using var sceneIdText = new Utf8(sceneId);
            Check(Native.pulse_client_check_scene_access(Raw, realmNameText, sceneIdText));
        }

        /// <summary>Says which received packets also become a <see cref="PulseEventKind.Packet"/>.</summary>
        public void SetPacketFilter(PulsePacketFilter filter) =>
            Check(Native.pulse_client_set_packet_filter(Raw, (uint)filter));

        /// <summary>Sends an encoded rfc4 <c>Packet</c> as it is.</summary>
        public void SendPacket(PulseRoom rooms, bool isReliable, ReadOnlySpan<byte> packet, IReadOnlyList<string>? recipients = null)
        {
            using var names = new Utf8(recipients);
            fixed (byte* start = packet)
            {
                Check(Native.pulse_client_send_packet(
                    Raw, (uint)rooms, isReliable, start, (nuint)packet.Length, names.List, (nuint)(recipients?.Count ?? 0)));
            }
        }
    }
}
