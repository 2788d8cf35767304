#nullable enable

namespace Pulse
{
    public sealed unsafe partial class GameClient
    {
        /// <summary>Applies the settings in a deeplink. <see cref="Deeplink"/> reads where it leads.</summary>
        public void ApplyLink(string link)
        {
            using var linkText = new Utf8(link);
            Check(Native.pulse_client_apply_link(Raw, linkText));
        }

        /// <summary>Answers <see cref="PulseEventKind.ApprovalNeeded"/> with yes.</summary>
        public void ApproveEndpoint(string endpoint)
        {
            using var endpointText = new Utf8(endpoint);
            Check(Native.pulse_client_approve_endpoint(Raw, endpointText));
        }

        /// <summary>Answers <see cref="PulseEventKind.ApprovalNeeded"/> with no.</summary>
        public void RejectEndpoint(string endpoint)
        {
            using var endpointText = new Utf8(endpoint);
            Check(Native.pulse_client_reject_endpoint(Raw, endpointText));
        }

        /// <summary>Turns something on or off.</summary>
        public void Switch(PulseSwitch which, bool on) => Check(Native.pulse_client_switch(Raw, (uint)which, on));

        /// <summary>Whether something is on, whichever link or call decided it.</summary>
        public bool IsOn(PulseSwitch which)
        {
            bool result;
            Check(Native.pulse_client_is_on(Raw, (uint)which, &result));
            return result;
        }

        /// <summary>Turns Pulse on with the server at <c>HOST:PORT</c>, without asking for approval.</summary>
        public void SetPulseServer(string endpoint)
        {
            using var endpointText = new Utf8(endpoint);
            Check(Native.pulse_client_set_pulse_server(Raw, endpointText));
        }

        /// <summary>Takes the remote feature flag for Pulse, which counts while nothing else has a say.</summary>
        public void SetRemoteFlag(bool enabled) => Check(Native.pulse_client_set_remote_flag(Raw, enabled));

        /// <summary>The debug snapshot, as one JSON object.</summary>
        public string Snapshot() => text.ReadText(this, (self, buffer, capacity, size) =>
            Native.pulse_client_snapshot(self.Raw, (byte*)buffer, capacity, size))!;

        /// <summary>The lines of the Multiplayer Debug panel.</summary>
        public string Panel() => text.ReadText(this, (self, buffer, capacity, size) =>
            Native.pulse_client_panel(self.Raw, (byte*)buffer, capacity, size))!;
    }
}
