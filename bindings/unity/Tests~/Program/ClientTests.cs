using System;
using System.Linq;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Text;
using static Pulse.Tests.Support;

namespace Pulse.Tests
{
    /// <summary>The client in a local realm, in which <c>counterpart friend</c> walks.</summary>
    internal static class ClientTests
    {
        private static readonly AvatarState Standing = AvatarState.At(new Vector3(9, 0, 7));

        public static void Run(string counterpart, string realm)
        {
            MisuseThrows();
            Check(Garbage(() => GC.KeepAlive(new object())) > 0);
            using (var client = new GameClient(new ClientOptions { Voice = true }))
            {
                client.SignInGuest("Sharp");
                client.Join(realm);
                client.SetState(Standing);
                Address friend = SeeTheFriendWalk(client);
                Chat(client, friend);
                ShareAScene(client, friend);
                UseTheServices(client, friend);
                SpeakAndHear(client);
                Check(Garbage(() => Frame(client)) == 0);
                client.SetBlocked(new[] { friend });
                Check(client.Peer(friend) == null && client.Poses().IsEmpty);
            }
            SignElsewhere(counterpart, realm);

            Abandon();
            Until(() =>
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
                return Library.HandleCount == 0;
            });
        }

        /// <summary>Takes events up to the next of this kind, and keeps its parts.</summary>
        private static (Address Address, long Value, int Code, string Id, string Text, byte[] Data) Await(GameClient client, PulseEventKind kind)
        {
            (Address, long, int, string, string, byte[])? found = null;
            Until(() =>
            {
                while (found == null && client.PollEvent(out ClientEvent next))
                {
                    found = next.Kind == kind ? (next.Address, next.Value, next.Code, next.Id, next.Text, next.Data.ToArray()) : null;
                }
                return found != null;
            }, kind.ToString());
            return found!.Value;
        }

        private static void Frame(GameClient client)
        {
            client.SetState(Standing);
            while (client.PollEvent(out _))
            {
            }
            client.PollSceneBatch("plaza");
            Check(client.Poses().Length == 1);
        }

        private static void MisuseThrows()
        {
            var client = new GameClient();
            Check(Thrown<PulseException>(() => client.SendChat("anyone?"))?.Status == PulseStatus.NotConnected);
            Check(Thrown<PulseException>(() => client.Join("a\0b"))?.Status == PulseStatus.InvalidArgument);
            Check(Thrown<PulseException>(() => client.Join(null!))?.Message == "`realm` is null");
            client.Dispose();
            client.Dispose();
            Check(Thrown<ObjectDisposedException>(client.Leave) != null);
        }

        // On a thread that ends, so that no stack still holds it.
        [MethodImpl(MethodImplOptions.NoInlining)]
        private static void Abandon()
        {
            var thread = new System.Threading.Thread(() => new GameClient().Leave());
            thread.Start();
            thread.Join();
        }

        private static Address SeeTheFriendWalk(GameClient client)
        {
            bool IsSeen(Func<PeerPose, bool> isRight) => client.Poses().ToArray().Any(isRight);
            Until(() => IsSeen(pose => pose.Source == PulseSource.Pulse && pose.State.Position.X > 10));
            Until(() => IsSeen(pose => pose.Locomotion == PulseLocomotion.Walk && pose.State.Position is { X: < 6, Y: > 0.9f and < 1.1f }));
            Address friend = client.Poses()[0].Address;
            Until(() => client.PeerName(friend) == "Rusty");
            Check(client.PeerProfile(friend)!.Contains(friend.ToString(), StringComparison.Ordinal));
            Check(client.Panel().Contains("Rusty", StringComparison.Ordinal));
            return friend;
        }

        private static void Chat(GameClient client, Address friend)
        {
            string line = "grüß dich 👋 " + new string('a', 3000);
            string id = client.SendChat(line);
            var echo = Await(client, PulseEventKind.Chat);
            Check(echo.Address == friend && echo.Text == "echo: " + line);
            Check(Await(client, PulseEventKind.ChatReaction) is { Code: 7 } reaction && reaction.Id == id);

            client.PlayEmote("wave");
            Until(() => client.SendChat("who am I?") != null && Await(client, PulseEventKind.Chat).Text == "Sharp at 9 0 7 doing wave");
            client.SendChat("dance");
            Check(Await(client, PulseEventKind.EmoteStarted) is { Id: "disco", Code: 1 });
        }

        private static void ShareAScene(GameClient client, Address friend)
        {
            client.StartScene("plaza", new[] { new Parcel(0, 0) });
            Check(Await(client, PulseEventKind.SceneEntered).Address == friend);
            Check(Await(client, PulseEventKind.SceneRoomReady) is { Id: "plaza", Value: 1 });
            Check(client.PollSceneBatch("plaza").IndexOf(Encoding.UTF8.GetBytes("Rusty")) >= 0);

            byte[] payload = { 0, 255, 0, 7 };
            client.SendSceneMessage("plaza", PulseSceneMessageKind.Topic, payload, new[] { "authoritative-server", friend.ToString() });
            var echo = Await(client, PulseEventKind.SceneMessage);
            Check(echo.Data.SequenceEqual(payload) && echo.Text == friend.ToString() && echo.Code == (int)PulseSceneMessageKind.Topic);
        }

        private static void UseTheServices(GameClient client, Address friend)
        {
            // A message in field 99, which no client knows.
            byte[] packet = { 0x9a, 0x06, 0x02, 0x08, 0x01 };
            client.SetPacketFilter(PulsePacketFilter.Unhandled);
            client.SendPacket(PulseRoom.Realm, isReliable: true, packet);
            var echo = Await(client, PulseEventKind.Packet);
            Check(echo.Data.SequenceEqual(packet) && echo.Address == friend && echo.Code == (int)PulseRoom.Realm);

            client.CheckSceneAccess("local", "plaza");
            Check(Await(client, PulseEventKind.SceneAccess) is { Id: "plaza", Value: 0 });

            // This realm has no LiveKit server, and so no room for private chat.
            client.SetPrivateChat(true);
            Check(Await(client, PulseEventKind.RoomFailed).Id == "private_chat" && client.AcceptsOnlyFriends(friend) == null);
            Check(Thrown<PulseException>(() => client.SendChannelChat(friend, "psst"))?.Status == PulseStatus.NotConnected);
            client.SetPrivateChat(false);
        }

        private static void SpeakAndHear(GameClient client)
        {
            using var input = new VoiceInput(client, 48_000, 1);
            using var output = new VoiceOutput(client, 48_000, 2);
            float[] note = Enumerable.Range(0, 480).Select(at => 0.2f * MathF.Sin(at * MathF.PI / 60)).ToArray(), heard = new float[960];
            Until(() =>
            {
                input.Push(note);
                output.Pull(heard);
                return client.IsTransmitting() && heard.Max() > 0.05f;
            });
        }

        private static void SignElsewhere(string counterpart, string realm)
        {
            using var wallet = new Child(counterpart, "sign");
            using var client = new GameClient();
            client.SignInExternal(Address.Parse(wallet.ReadLine()));
            client.Join(realm);
            Until(() =>
            {
                while (client.PollEvent(out ClientEvent next))
                {
                    if (next.Kind == PulseEventKind.SignatureNeeded)
                    {
                        client.HandleSignature(next.Value, wallet.Ask(string.Concat(next.TextUtf8.ToArray().Select(it => it.ToString("x2")))));
                    }
                }
                return client.Snapshot().Contains("\"pulse_state\":\"established\"", StringComparison.Ordinal);
            });
        }
    }
}
