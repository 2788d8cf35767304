#nullable enable

namespace Pulse
{
    /// <summary>What is fixed when a client is made. A text that is null or empty leaves the default.</summary>
    public sealed class ClientOptions
    {
        /// <summary>The deeplink that the application was started with.</summary>
        public string? LaunchLink { get; set; }

        /// <summary>A Pulse server as <c>HOST:PORT</c>, in place of the realm's.</summary>
        public string? PulseServer { get; set; }

        /// <summary>The name to announce to Pulse, in place of the realm's.</summary>
        public string? PulseRealm { get; set; }

        /// <summary>The deployment, such as <c>org</c> or <c>comms::zone,org</c>.</summary>
        public string? DclEnv { get; set; }

        /// <summary>The URL at which to ask for scene rooms.</summary>
        public string? Gatekeeper { get; set; }

        /// <summary>Which of a realm's services the client finds by itself.</summary>
        public PulseDiscovery Discovery { get; set; }

        /// <summary>Whether to send and hear voice.</summary>
        public bool Voice { get; set; }
    }
}
