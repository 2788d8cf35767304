using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Numerics;
using System.Threading;
using static Pulse.Tests.Support;

namespace Pulse.Tests
{
    /// <summary>A frame with 1,000 walking players, in rounds that alternate with the same frame in <c>crowd.rs</c>.</summary>
    internal static class FrameBenchmark
    {
        private const int Players = 1000, Rounds = 41, FramesPerRound = 51;

        private static readonly AvatarState Standing = AvatarState.At(new Vector3(8, 0, 8));

        public static void Run(string crowd)
        {
            using var rust = new Child(crowd, "");
            using var client = new GameClient(new ClientOptions { PulseServer = "127.0.0.1:" + rust.ReadLine() });
            client.SignInGuest("Sharp");
            client.Join("main");
            Until(() => Frame(client) > 0 && client.Poses().ToArray().Count(pose => pose.Locomotion == PulseLocomotion.Walk) == Players);

            var rounds = new List<(double Rust, double Sharp)>();
            for (int round = 0; round < Rounds; round++)
            {
                string[] answer = rust.Ask(FramesPerRound.ToString()).Split(' ');
                Check(int.Parse(answer[1]) == Players && client.Poses().Length == Players);
                rounds.Add((double.Parse(answer[0]) / 1000, Median(Enumerable.Range(0, FramesPerRound).Select(_ => Frame(client)))));
            }
            Console.WriteLine(
                $"Rust {Median(rounds.Select(it => it.Rust)):F1} us, C# {Median(rounds.Select(it => it.Sharp)):F1} us, " +
                $"ratio {Median(rounds.Select(it => it.Sharp / it.Rust)):F2}, {Garbage(() => Frame(client))} bytes allocated in 100 frames");
        }

        private static double Median(IEnumerable<double> values)
        {
            double[] sorted = values.OrderBy(value => value).ToArray();
            return sorted[sorted.Length / 2];
        }

        /// <summary>Returns its microseconds.</summary>
        private static double Frame(GameClient client)
        {
            Thread.Sleep(4);
            long start = Stopwatch.GetTimestamp();
            client.SetState(Standing);
            while (client.PollEvent(out _))
            {
            }
            float sum = 0;
            foreach (ref readonly PeerPose pose in client.Poses())
            {
                sum += pose.State.Position.X;
            }
            Check(sum >= 0);
            return (Stopwatch.GetTimestamp() - start) * 1e6 / Stopwatch.Frequency;
        }
    }
}
