using System.Collections.Generic;
using Pulse.Components;
using UnityEngine;

namespace Pulse.Samples
{
    /// <summary>
    /// Put this on an empty object in a new scene, run <c>pulse serve --http 8000</c> and
    /// <c>pulse swarm --realm http://127.0.0.1:8000 --bots 5</c>, and press Play. The arrow keys walk.
    /// </summary>
    [RequireComponent(typeof(MultiplayerClient))]
    public sealed class CapsuleAvatars : MonoBehaviour
    {
        private readonly Dictionary<Address, Transform> bodies = new Dictionary<Address, Transform>();
        private MultiplayerClient multiplayer;
        private string heard = "", typed = "";

        private void Start()
        {
            multiplayer = GetComponent<MultiplayerClient>();
            multiplayer.avatar = NewBody();
            multiplayer.avatar.position = new Vector3(8, 0, 8);
            multiplayer.AvatarMoved += Move;
            multiplayer.AvatarLeft += Remove;
            multiplayer.EventReceived += Hear;
            Camera.main.transform.SetPositionAndRotation(new Vector3(8, 12, -6), Quaternion.Euler(40, 0, 0));
        }

        private void Update()
        {
            float step = 4 * Time.deltaTime;
            multiplayer.avatar.Translate(Input.GetAxis("Horizontal") * step, 0, Input.GetAxis("Vertical") * step);
        }

        private void OnGUI()
        {
            GUI.skin.label.richText = false;
            GUILayout.Label(multiplayer.Client?.Panel());
            GUILayout.Label(heard);
            typed = GUILayout.TextField(typed);
            if (GUILayout.Button("Say"))
            {
                multiplayer.Client?.SendChat(typed);
                typed = "";
            }
        }

        /// <summary>A capsule that stands on the origin of its parent.</summary>
        private static Transform NewBody()
        {
            Transform feet = new GameObject("Avatar").transform;
            Transform capsule = GameObject.CreatePrimitive(PrimitiveType.Capsule).transform;
            capsule.SetParent(feet);
            capsule.localPosition = new Vector3(0, 1, 0);
            return feet;
        }

        private void Move(in PeerPose pose)
        {
            if (!bodies.TryGetValue(pose.Address, out Transform body))
            {
                body = bodies[pose.Address] = NewBody();
            }
            body.SetPositionAndRotation(pose.State.Position.ToUnity(), Quaternion.Euler(0, pose.State.Yaw, 0));
        }

        private void Remove(Address player)
        {
            if (bodies.Remove(player, out Transform body) && body != null)
            {
                Destroy(body.gameObject);
            }
        }

        private void Hear(ClientEvent news)
        {
            if (news.Kind == PulseEventKind.Chat)
            {
                heard = $"{multiplayer.Client.PeerName(news.Address)}: {news.Text}";
            }
        }
    }
}
