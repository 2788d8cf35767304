using System;
using System.Linq;
using System.Numerics;
using System.Text;
using System.Threading.Tasks;
using static Pulse.Tests.Support;

namespace Pulse.Tests
{
    /// <summary>Lockstep between C# and Rust, in both directions.</summary>
    internal static class ClusterTests
    {
        private const int Frames = 1000;
        private const string Secret = "open sesame";

        public static void Run(string counterpart)
        {
            LeadRustFollowers(counterpart);
            FollowARustLeader(counterpart);
            AWaitCanBeEnded();
            Check(Library.HandleCount == 0);
        }

        /// <summary>Folds every field of the bundle into the state, as <c>counterpart.rs</c> does from its side.</summary>
        private static StateHasher Step(StateHasher state, Bundle bundle)
        {
            state = state.U64(bundle.TimeNanoseconds).U64(bundle.DeltaNanoseconds).Add(bundle.Head).Add(bundle.Wand).Floats(bundle.Axes());
            foreach (uint button in bundle.Held())
            {
                state = state.U64(button);
            }
            foreach (SyncedObject moved in bundle.Objects())
            {
                state = state.U64(moved.Id).Add(moved.Placement);
            }
            foreach (Occurrence it in bundle.Occurrences())
            {
                state = state.U64((ulong)it.Kind).U64(it.Code).U64(it.First).U64(it.Second).Add(it.Point);
            }
            return state.Bytes(bundle.Extra());
        }

        private static StateHasher Add(this StateHasher state, Vector3 vector) => state.Floats(stackalloc[] { vector.X, vector.Y, vector.Z });

        private static StateHasher Add(this StateHasher state, Placement at) =>
            state.Add(at.Position).Floats(stackalloc[] { at.Rotation.X, at.Rotation.Y, at.Rotation.Z, at.Rotation.W }).Add(at.Scale);

        private static void LeadRustFollowers(string counterpart)
        {
            byte[] seed = Encoding.UTF8.GetBytes("from C#");
            var options = new NodeOptions
            {
                FollowerNames = new[] { "left", "right" },
                Secret = Secret,
                JoinData = seed,
                SwapBarrier = true,
                JoinTimeout = TimeSpan.FromMinutes(1),
            };
            using var leader = ClusterNode.Lead("127.0.0.1:0", options);
            using Child left = new Child(counterpart, $"follow 127.0.0.1:{leader.Port} left"), right = new Child(counterpart, $"follow 127.0.0.1:{leader.Port} right");
            using var bundle = new Bundle();
            StateHasher state = new StateHasher().Bytes(seed);
            uint frame = 0;
            void RunFrame()
            {
                float x = frame / 3f;
                bundle.Advance(frame * 11_111_111UL);
                bundle.Head = new Placement(new Vector3(x, 2, 3), new Quaternion(4, 5, 6, x), new Vector3(7, 8, 9));
                bundle.Wand = Placement.At(new Vector3(-x, 1, 0));
                bundle.SetAxes(stackalloc[] { x, 0.25f });
                bundle.SetButton(frame % 5, frame % 3 == 0);
                bundle.AddObjects(stackalloc[] { new SyncedObject(frame, bundle.Head), new SyncedObject(7, bundle.Wand) });
                bundle.Add(Occurrence.Collision(frame, 7, new Vector3(1, x, 2)));
                bundle.Add(Occurrence.Custom(3, frame));
                bundle.SetExtra(seed.AsSpan((int)frame++ % 5));
                leader.BeginFrame(bundle.Encode());
                state = Step(state, bundle);
                leader.SwapBarrier();
                leader.EndFrame(state.Finish());
                leader.PollEvent(out _, out _);
            }
            while (frame < Frames - 101)
            {
                RunFrame();
            }
            Check(Garbage(RunFrame) == 0);
            leader.Finish();
            Check(leader.Report().Select(node => node.Name).SequenceEqual(new[] { "leader", "left", "right" }));
            Check(leader.Report().All(node => node is { Frames: Frames, DesyncedAt: null } && node.StateHash == state.Finish()));
            Check(ulong.Parse(left.ReadLine()) == state.Finish() && ulong.Parse(right.ReadLine()) == state.Finish());
        }

        private static void FollowARustLeader(string counterpart)
        {
            using var leader = new Child(counterpart, $"lead 2 {Frames}");
            string address = "127.0.0.1:" + leader.ReadLine();
            using (var stranger = ClusterNode.Follow(address, "stranger", new NodeOptions()))
            {
                Check(Thrown<PulseException>(() => stranger.Gather()) is { Status: PulseStatus.Stopped } error
                    && error.Message.Contains("secret", StringComparison.Ordinal));
            }
            ulong Follow(string name)
            {
                using var follower = ClusterNode.Follow(address, name, new NodeOptions { Secret = Secret });
                using var bundle = new Bundle();
                follower.Gather();
                StateHasher state = new StateHasher().Bytes(follower.JoinData());
                while (follower.TryBeginFrame(out ReadOnlySpan<byte> payload))
                {
                    bundle.Decode(payload);
                    state = Step(state, bundle);
                    follower.SwapBarrier();
                    follower.EndFrame(state.Finish());
                }
                Check(follower.Frame == Frames - 1 && follower.Snapshot() == null);
                return state.Finish();
            }
            Task<ulong> other = Task.Run(() => Follow("right"));
            ulong hash = Follow("left");
            Check(hash == other.Result && hash == ulong.Parse(leader.ReadLine()));
        }

        private static void AWaitCanBeEnded()
        {
            var leader = ClusterNode.Lead("127.0.0.1:0", new NodeOptions { FollowerCount = 1 });
            Check(!leader.Gather(TimeSpan.FromMilliseconds(1)));
            Task<Exception?> waiting = Task.Run(() => Thrown<Exception>(() => leader.BeginFrame(default)));
            Check(!waiting.Wait(300));
            leader.Dispose();
            Check(waiting.Wait(60_000) && waiting.Result is PulseException { Status: PulseStatus.Cancelled } or ObjectDisposedException);
        }
    }
}
