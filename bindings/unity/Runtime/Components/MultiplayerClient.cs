#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using UnityEngine;

namespace Pulse.Components
{
    /// <summary>Handles one event of the client. The event is valid only during the call.</summary>
    public delegate void ClientEventCallback(ClientEvent clientEvent);

    /// <summary>Handles where one player is on this frame.</summary>
    public delegate void PoseCallback(in PeerPose pose);

    /// <summary>Joins a realm while it is enabled, shows one transform to the others, and reports their avatars.</summary>
    [DisallowMultipleComponent]
    public sealed class MultiplayerClient : MonoBehaviour
    {
        /// <summary>A realm's URL, or empty to join from a script.</summary>
        public string realm = "http://127.0.0.1:8000";

        /// <summary>The name of the guest to sign in as, or empty to sign in from a script.</summary>
        public string guestName = "Guest";

        /// <summary>Our own avatar. Leave it empty to call <see cref="GameClient.SetState"/> from a script.</summary>
        public Transform? avatar;

        /// <summary>Whether to send and hear voice.</summary>
        public bool voice;

        private readonly HashSet<Address> present = new HashSet<Address>();
        private Vector3? previousPosition;

        /// <summary>A player is here. Their avatar is not to be drawn until it first moves.</summary>
        public event Action<Address>? AvatarJoined;

        /// <summary>Where to draw a player. It is raised for each of them on every frame.</summary>
        public event PoseCallback? AvatarMoved;

        /// <summary>A player is gone, or this component is being disabled.</summary>
        public event Action<Address>? AvatarLeft;

        /// <summary>Every event, such as chat and emotes.</summary>
        public event ClientEventCallback? EventReceived;

        /// <summary>The client, for every other call. It exists while this component is enabled.</summary>
        public GameClient? Client { get; private set; }

        private void OnEnable()
        {
            Client = new GameClient(new ClientOptions { Voice = voice });
            if (guestName.Length > 0)
            {
                Client.SignInGuest(guestName);
            }
            if (realm.Length > 0)
            {
                Client.Join(realm);
            }
        }

        private void LateUpdate()
        {
            if (avatar != null)
            {
                Client?.SetState(StateOf(avatar));
            }
            // A handler may disable this component, which ends the client.
            while (Client != null && Client.PollEvent(out ClientEvent next))
            {
                switch (next.Kind)
                {
                    case PulseEventKind.PeerJoined or PulseEventKind.PeerLeft:
                        SetPresent(next.Address, next.Kind == PulseEventKind.PeerJoined);
                        break;
                    case PulseEventKind.Overflow:
                        SetAllPresent(Client.Peers().ToArray());
                        break;
                }
                EventReceived?.Invoke(next);
            }
            foreach (ref readonly PeerPose pose in Client != null ? Client.Poses() : default)
            {
                // A player may have joined since the events were read, and waits for the next frame.
                if (present.Contains(pose.Address))
                {
                    AvatarMoved?.Invoke(pose);
                }
            }
        }

        private void OnApplicationPause(bool isPaused)
        {
            if (!isPaused)
            {
                Client?.HandleForeground();
            }
        }

        private void OnDisable()
        {
            Client?.Dispose();
            (Client, previousPosition) = (null, null);
            SetAllPresent(Array.Empty<Address>());
        }

        private void SetPresent(Address peer, bool isPresent)
        {
            if (isPresent ? present.Add(peer) : present.Remove(peer))
            {
                (isPresent ? AvatarJoined : AvatarLeft)?.Invoke(peer);
            }
        }

        private void SetAllPresent(Address[] peers)
        {
            foreach (Address gone in present.Except(peers).ToArray())
            {
                SetPresent(gone, false);
            }
            foreach (Address peer in peers)
            {
                SetPresent(peer, true);
            }
        }

        private AvatarState StateOf(Transform body)
        {
            AvatarState state = AvatarState.At(body.position.ToNumerics());
            state.Yaw = body.eulerAngles.y;
            if (previousPosition is Vector3 previous && Time.deltaTime > 0)
            {
                state.Velocity = (state.Position - previous.ToNumerics()) / Time.deltaTime;
            }
            previousPosition = body.position;
            return state;
        }
    }
}
