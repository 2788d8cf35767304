using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Reflection;
using System.Threading;
using System.Threading.Tasks;
using Pulse.Components;
using UnityEngine;
using static Pulse.Tests.Support;
using Numerics = System.Numerics;

namespace Pulse.Tests
{
    /// <summary>The components' own logic, with their messages sent in Unity's order to stand-ins for its types.</summary>
    internal static class ComponentTests
    {
        public static void Run(string realm, string layouts)
        {
            AvatarsAreReported(realm);
            EachCameraFramesItsWall(Path.Combine(layouts, "four-walls.toml"));
            AStandbyCarriesTheShowOn();

            using var orphan = new GameClient();
            typeof(CaveNode).Assembly.GetType("Pulse.Components.DomainReload")!
                .GetMethod("FreeBeforeEachReload", BindingFlags.Static | BindingFlags.NonPublic)!.Invoke(null, null);
            UnityEditor.AssemblyReloadEvents.Reload();
            Check(Library.HandleCount == 0 && Thrown<PulseException>(orphan.Leave)?.Status == PulseStatus.InvalidHandle);
        }

        private static T New<T>() where T : Component => new GameObject("").AddComponent<T>();

        private static Action Message(MonoBehaviour target, string name) => (Action)Delegate.CreateDelegate(typeof(Action), target, name);

        private static void AvatarsAreReported(string realm)
        {
            var component = New<MultiplayerClient>();
            var seen = new Dictionary<Address, float>();
            (component.realm, component.avatar) = (realm, new GameObject("").transform);
            component.AvatarJoined += peer => seen.Add(peer, 0);
            component.AvatarMoved += (in PeerPose pose) => seen[pose.Address] = Math.Max(seen[pose.Address], pose.State.Position.ToUnity().x);
            component.AvatarLeft += peer => Check(seen.Remove(peer));
            Message(component, "OnEnable")();
            Action frame = Message(component, "LateUpdate");
            Until(() =>
            {
                frame();
                return seen.Count == 1 && seen.Values.Single() > 10;
            });
            Check(Garbage(frame) == 0);
            Message(component, "OnDisable")();
            Check(seen.Count == 0 && Library.HandleCount == 0);
        }

        /// <summary>Where a point of the scene lands in a camera's picture, by Unity's documented conventions.</summary>
        private static Numerics.Vector2 Picture(Camera camera, Numerics.Vector3 point)
        {
            Placement at = camera.transform.GetPlacement();
            Numerics.Vector3 local = Numerics.Vector3.Transform(point - at.Position, Numerics.Quaternion.Inverse(at.Rotation));
            float[] view = { local.X, local.Y, -local.Z, 1 };
            float Row(Func<Vector4, float> row) => Enumerable.Range(0, 4).Sum(index => row(camera.projectionMatrix.GetColumn(index)) * view[index]);
            return new Numerics.Vector2(Row(it => it.x), Row(it => it.y)) / Row(it => it.w);
        }

        private static void EachCameraFramesItsWall(string file)
        {
            // Each picture's lower left and upper right corner, in Unity's axes.
            var walls = new (string Name, Numerics.Vector3 LowerLeft, Numerics.Vector3 UpperRight)[]
            {
                ("front", new(-1.5f, 0, 1.5f), new(1.5f, 2.5f, 1.5f)),
                ("left", new(-1.5f, 0, -1.5f), new(-1.5f, 2.5f, 1.5f)),
                ("right", new(1.5f, 0, 1.5f), new(1.5f, 2.5f, -1.5f)),
                ("floor", new(-1.5f, 0, -1.5f), new(1.5f, 0, 1.5f)),
            };
            using var layout = Layout.Load(file);
            foreach (var (name, lowerLeft, upperRight) in walls)
            {
                using var show = new CaveShow(ClusterNode.Lead(null, new NodeOptions()), layout, name + "-left");
                // The viewer has turned to face +X, so the left eye is towards +Z.
                var turn = Numerics.Quaternion.CreateFromAxisAngle(Numerics.Vector3.UnitY, MathF.PI / 2);
                show.BeginFrame(bundle => bundle.Head = Handedness.Flip(new Placement(new(0.3f, 1.6f, 0.4f), turn, Numerics.Vector3.One)));
                Projection projection = show.Project(0, 0.1f, 100)!.Value;
                var camera = New<Camera>();
                camera.transform.SetPlacement(Handedness.Flip(projection.Camera));
                camera.projectionMatrix = projection.Matrix.ToUnity();
                Check((camera.transform.position.ToNumerics() - new Numerics.Vector3(0.3f, 1.6f, 0.432f)).Length() < 1e-4);
                Check((Picture(camera, lowerLeft) + Numerics.Vector2.One).Length() < 1e-3);
                Check((Picture(camera, upperRight) - Numerics.Vector2.One).Length() < 1e-3);
            }
        }

        private static void AStandbyCarriesTheShowOn()
        {
            var probe = new TcpListener(IPAddress.Loopback, 0);
            probe.Start();
            int port = ((IPEndPoint)probe.LocalEndpoint).Port;
            probe.Stop();
            string file = Path.GetTempFileName();
            File.WriteAllText(file, $@"version = 2
                leader = {{ port = {port}, standby = 'a' }}
                wall = [{{ name = 'front', lower_left = [-1, 0, -1], lower_right = [1, 0, -1], upper_left = [-1, 2, -1] }}]
                node = [{{ name = 'a', wall = 'front' }}, {{ name = 'b', wall = 'front' }}]");
            using var othersDone = new CountdownEvent(2);
            var runs = new[] { "leader", "a", "b" }
                .Select(name => Task.Factory.StartNew(() => RunNode(file, name, othersDone), TaskCreationOptions.LongRunning)).ToArray();
            Check(Task.WaitAll(runs, 120_000));
            File.Delete(file);
            var (leader, standby, other) = (runs[0].Result, runs[1].Result, runs[2].Result);
            Check(leader.Count == 50 && standby.Count == 100);
            Check(standby.SequenceEqual(other) && standby.Take(50).SequenceEqual(leader));
            Check(other[49] is (_, 0.5f, true, 50, 0.5f) && other[99] is (_, 0, false, 100, 0.5f) && other[50].Time > other[49].Time);
        }

        /// <summary>The first leader hangs after 50 frames, and the next finishes after 100.</summary>
        private static List<(double Time, float Axis, bool Key, float Height, float EyeZ)> RunNode(string file, string name, CountdownEvent othersDone)
        {
            var (node, body, camera) = (New<CaveNode>(), New<Rigidbody>(), New<Camera>());
            var frames = new List<(double, float, bool, float, float)>();
            Input.IsTouched = name == "leader";
            (node.layoutFile, node.nodeName, node.frameTimeout, node.head) = (file, name, 3, new GameObject("").transform);
            (node.cameras, node.synced, node.axes, node.keys) = (new[] { camera }, new[] { body.transform }, new[] { "Horizontal" }, new[] { KeyCode.Space });
            node.Filling += _ => body.transform.position = new Vector3(0, body.transform.position.y + 1, 0);
            node.Ended += cause => Check(cause == null);
            node.FrameBegan += _ =>
            {
                Check(body.isKinematic != node.Show!.Node.IsLeader);
                float eyeZ = (name == "leader" ? node.head : camera.transform).position.z;
                frames.Add((node.Time, node.GetAxis("Horizontal"), node.GetKey(KeyCode.Space), body.transform.position.y, eyeZ));
            };
            Message(node, "OnEnable")();
            node.head.position = new Vector3(0, 1, Input.IsTouched ? 0.5f : 0);
            Action update = Message(node, "Update");
            while (node.enabled && frames.Count < (name == "leader" ? 50 : name == "a" ? 100 : int.MaxValue))
            {
                update();
                node.Routine.MoveNext();
            }
            if (name == "leader")
            {
                Check(othersDone.Wait(60_000));
            }
            Message(node, "OnDisable")();
            if (name != "leader")
            {
                othersDone.Signal();
            }
            return frames;
        }
    }
}
