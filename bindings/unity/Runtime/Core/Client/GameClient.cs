#nullable enable
using System;

namespace Pulse
{
    /// <summary>A multiplayer client. It runs on a native thread, so it stays connected while the game stalls.</summary>
    public sealed unsafe partial class GameClient : NativeObject
    {
        private readonly Buffer<byte> text = new Buffer<byte>();
        private readonly Buffer<byte> eventParts = new Buffer<byte>();

        /// <summary>A client that has yet to sign in and join a realm.</summary>
        public GameClient(ClientOptions? options = null)
        {
            options ??= new ClientOptions();
            using Utf8 link = new Utf8(options.LaunchLink), server = new Utf8(options.PulseServer);
            using Utf8 realm = new Utf8(options.PulseRealm), dclenv = new Utf8(options.DclEnv);
            using var gatekeeper = new Utf8(options.Gatekeeper);
            var raw = new PulseClientOptions
            {
                size = (nuint)sizeof(PulseClientOptions),
                launch_link = link,
                pulse_server = server,
                pulse_realm = realm,
                dclenv = dclenv,
                gatekeeper = gatekeeper,
                discovery = (uint)options.Discovery,
                voice = options.Voice ? 1u : 0u,
            };
            PulseClient* client;
            Native.pulse_client_new(&raw, &client).Check();
            SetHandle((IntPtr)client);
        }

        /// <summary>Our own wallet, once signed in.</summary>
        public Address? Address
        {
            get
            {
                Address address;
                return Check(Native.pulse_client_address(Raw, (PulseAddress*)&address)) ? address : null;
            }
        }

        internal PulseClient* Raw => (PulseClient*)Id;

        /// <summary>Takes the next event, if there is one. Call it until it returns false, on every frame.</summary>
        public bool PollEvent(out ClientEvent next)
        {
            PulseClientEvent raw = default;
            bool found = eventParts.TryRead((this, (IntPtr)(&raw)), (state, buffer, capacity, size) =>
                Native.pulse_client_poll_event(state.Item1.Raw, (PulseClientEvent*)state.Item2, (byte*)buffer, capacity, size));
            next = found ? new ClientEvent(raw, eventParts.Filled) : default;
            return found;
        }

        /// <summary>Signs in as a guest. With a path, the guest is kept in that file and is the same on the next run.</summary>
        public void SignInGuest(string name, string? identityPath = null)
        {
            using var nameText = new Utf8(name);
            using var identityPathText = new Utf8(identityPath);
            Check(Native.pulse_client_sign_in_guest(Raw, nameText, identityPathText));
        }

        /// <summary>Signs in with the <c>AuthIdentity</c> JSON of Decentraland's sign-in.</summary>
        public void SignIn(string identity)
        {
            using var identityText = new Utf8(identity);
            Check(Native.pulse_client_sign_in(Raw, identityText));
        }

        /// <summary>Signs in with a key held elsewhere. Answer each <see cref="PulseEventKind.SignatureNeeded"/>.</summary>
        public void SignInExternal(Address address) =>
            Check(Native.pulse_client_sign_in_external(Raw, (PulseAddress*)&address));

        /// <summary>Answers a request for a signature with the auth chain's JSON.</summary>
        public void HandleSignature(long ticket, string chain)
        {
            using var chainText = new Utf8(chain);
            Check(Native.pulse_client_handle_signature(Raw, ticket, chainText));
        }

        /// <summary>Answers a request for a signature with no.</summary>
        public void RefuseSignature(long ticket, string reason)
        {
            using var reasonText = new Utf8(reason);
            Check(Native.pulse_client_refuse_signature(Raw, ticket, reasonText));
        }

        /// <summary>Leaves Pulse and every room until the next sign-in.</summary>
        public void SignOut() => Check(Native.pulse_client_sign_out(Raw));

        /// <summary>Sets our profile from its JSON.</summary>
        public void SetProfile(string json)
        {
            using var jsonText = new Utf8(json);
            Check(Native.pulse_client_set_profile(Raw, jsonText));
        }

        /// <summary>Sets the metadata that others in a LiveKit room see with us.</summary>
        public void SetRoomMetadata(string metadata)
        {
            using var metadataText = new Utf8(metadata);
            Check(Native.pulse_client_set_room_metadata(Raw, metadataText));
        }

        /// <summary>Goes to a realm: a URL, which brings its rooms, or a bare name, which is Pulse alone.</summary>
        public void Join(string realm, string? password = null)
        {
            using var realmText = new Utf8(realm);
            using var passwordText = new Utf8(password);
            Check(Native.pulse_client_join(Raw, realmText, passwordText));
        }

        /// <summary>Leaves the realm.</summary>
        public void Leave() => Check(Native.pulse_client_leave(Raw));

        /// <summary>Leaves every room until <see cref="ReleaseHold"/>, as while loading. Pulse stays.</summary>
        public void Hold() => Check(Native.pulse_client_hold(Raw));

        /// <summary>Ends a hold.</summary>
        public void ReleaseHold() => Check(Native.pulse_client_release_hold(Raw));

        /// <summary>Tries at once whatever has given up or is waiting.</summary>
        public void Retry() => Check(Native.pulse_client_retry(Raw));

        /// <summary>Says that the application is back in the foreground.</summary>
        public void HandleForeground() => Check(Native.pulse_client_handle_foreground(Raw));

        /// <summary>Connects again after the session has ended. That ends it on any other device, so ask the user.</summary>
        public void ReclaimSession() => Check(Native.pulse_client_reclaim_session(Raw));

        private protected override PulseStatus Free(void* id) => Native.pulse_client_free((PulseClient*)id);
    }
}
