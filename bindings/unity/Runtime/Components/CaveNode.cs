#nullable enable
using System;
using System.Collections;
using System.Collections.Generic;
using System.IO;
using UnityEngine;

namespace Pulse.Components
{
    /// <summary>
    /// Keeps this PC on the same frame as the rest of a CAVE. Its transform is the origin of the rig, and it runs before
    /// every other script. The variables that <c>pulse cave launch</c> sets override its fields.
    /// </summary>
    [DefaultExecutionOrder(-32000)]
    [DisallowMultipleComponent]
    public sealed class CaveNode : MonoBehaviour
    {
        /// <summary>The layout file, as a path within StreamingAssets or an absolute one.</summary>
        public string layoutFile = "rig.toml";

        /// <summary>This PC's name in the layout, or <c>leader</c>. Empty runs the show alone, as in the editor.</summary>
        public string nodeName = "";

        /// <summary>Whether no PC may present a frame until all have drawn it.</summary>
        public bool swapBarrier = true;

        /// <summary>Seconds after which a silent PC is given up, so that the others do not hang. 0 is never.</summary>
        public float frameTimeout = 10;

        /// <summary>A camera for each of this PC's viewports, in the layout's order. They are children of this object.</summary>
        public Camera[] cameras = Array.Empty<Camera>();

        /// <summary>The viewer's head and wand, as children of this object. The leader's are copied to every PC.</summary>
        public Transform? head, wand;

        /// <summary>The objects that the leader moves. On followers their rigid bodies are made kinematic.</summary>
        public Transform[] synced = Array.Empty<Transform>();

        /// <summary>The Input Manager's axes that <see cref="GetAxis"/> gives.</summary>
        public string[] axes = Array.Empty<string>();

        /// <summary>The keys and buttons that <see cref="GetKey"/> gives.</summary>
        public KeyCode[] keys = Array.Empty<KeyCode>();

        private readonly WaitForEndOfFrame drawn = new WaitForEndOfFrame();
        private Action<Bundle> fill = null!;
        private Layout? layout;
        private readonly List<Rigidbody> frozen = new List<Rigidbody>();

        /// <summary>On the leader, before each frame is sent: the moment to move synced objects and add to the bundle.</summary>
        public event Action<Bundle>? Filling;

        /// <summary>On every PC, once a frame has begun: the moment to simulate from the bundle.</summary>
        public event Action<Bundle>? FrameBegan;

        /// <summary>The show has ended: with null if the leader finished it, and otherwise with the cause.</summary>
        public event Action<string?>? Ended;

        /// <summary>The show, while this component is enabled.</summary>
        public CaveShow? Show { get; private set; }

        /// <summary>Whether the cluster has gathered and frames are running.</summary>
        public bool IsRunning { get; private set; }

        /// <summary>Seconds since the show began. Use it in place of <c>Time.time</c>.</summary>
        public double Time { get; private set; }

        /// <summary>Seconds since the previous frame. Use it in place of <c>Time.deltaTime</c>.</summary>
        public float DeltaTime { get; private set; }

        /// <summary>Set it on each frame to a hash of what you simulate, and the leader reports a PC that differs.</summary>
        public ulong? StateHash { get; set; }

        /// <summary>The leader's value of one of <see cref="axes"/>.</summary>
        public float GetAxis(string axis)
        {
            ReadOnlySpan<float> values = Show != null ? Show.Bundle.Axes() : default;
            int index = Array.IndexOf(axes, axis);
            return index >= 0 && index < values.Length ? values[index] : 0;
        }

        /// <summary>Whether one of <see cref="keys"/> is down on the leader.</summary>
        public bool GetKey(KeyCode key) => Show != null && Show.Bundle.Held().IndexOf((uint)key) >= 0;

        private static string? Variable(string name) => Environment.GetEnvironmentVariable("PULSE_CAVE_" + name);

        private void OnEnable()
        {
            // A window without the focus must not stop the cluster.
            Application.runInBackground = true;
            fill = Fill;
            layout = Layout.Load(Variable("LAYOUT") ?? Path.Combine(Application.streamingAssetsPath, layoutFile));
            var options = new NodeOptions
            {
                Layout = layout,
                BuildId = Application.version,
                Secret = Variable("SECRET"),
                SwapBarrier = swapBarrier,
                JoinTimeout = TimeSpan.FromMinutes(2),
                FirstFrameTimeout = TimeSpan.FromSeconds(frameTimeout * 6),
                FrameTimeout = TimeSpan.FromSeconds(frameTimeout),
            };
            string node = Variable("NODE") ?? nodeName;
            Show = node.Length == 0
                ? new CaveShow(ClusterNode.Lead(null, options), layout, layout.Nodes[0])
                : new CaveShow(ClusterNode.Start(node, options, Variable("LEADER")), layout, node);
            FreezeBodies();
            Apply(Show.Bundle.Head, head);
            StartCoroutine(PresentTogether());
        }

        private void Update()
        {
            try
            {
                if (Show != null)
                {
                    Advance(Show);
                }
            }
            catch (PulseException error) when (error.Status == PulseStatus.Stopped)
            {
                End(error.Message);
            }
        }

        private void Advance(CaveShow show)
        {
            LogEvents(show);
            if (IsRunning)
            {
                // Unity has presented the previous frame by now.
                show.Node.EndFrame(StateHash);
            }
            else if (!show.Node.Gather(TimeSpan.FromMilliseconds(50)))
            {
                return;
            }
            if (!show.BeginFrame(fill))
            {
                End(null);
                return;
            }
            Bundle bundle = show.Bundle;
            (IsRunning, Time, DeltaTime) = (true, bundle.TimeNanoseconds / 1e9, (float)(bundle.DeltaNanoseconds / 1e9));
            Apply(bundle.Head, head);
            Apply(bundle.Wand, wand);
            foreach (SyncedObject moved in show.Node.IsLeader ? default : bundle.Objects())
            {
                if (moved.Id < (ulong)synced.Length && synced[moved.Id] != null)
                {
                    synced[moved.Id].SetPlacement(moved.Placement);
                }
            }
            AimCameras(show);
            FrameBegan?.Invoke(bundle);
        }

        private void Fill(Bundle bundle)
        {
            ReleaseBodies();
            Span<float> values = stackalloc float[axes.Length];
            for (int index = 0; index < axes.Length; index++)
            {
                values[index] = Input.GetAxis(axes[index]);
            }
            bundle.SetAxes(values);
            foreach (KeyCode key in keys)
            {
                bundle.SetButton((uint)key, Input.GetKey(key));
            }
            if (head != null)
            {
                bundle.Head = Handedness.Flip(head.GetPlacement());
            }
            if (wand != null)
            {
                bundle.Wand = Handedness.Flip(wand.GetPlacement());
            }
            Filling?.Invoke(bundle);
            Span<SyncedObject> one = stackalloc SyncedObject[1];
            for (int index = 0; index < synced.Length; index++)
            {
                if (synced[index] != null)
                {
                    one[0] = new SyncedObject((ulong)index, synced[index].GetPlacement());
                    bundle.AddObjects(one);
                }
            }
        }

        /// <summary>Only a leader runs physics on the synced objects, and only from its first frame.</summary>
        private void FreezeBodies()
        {
            foreach (Transform body in synced)
            {
                if (body != null && body.TryGetComponent(out Rigidbody rigid) && !rigid.isKinematic)
                {
                    rigid.isKinematic = true;
                    frozen.Add(rigid);
                }
            }
        }

        private void ReleaseBodies()
        {
            foreach (Rigidbody rigid in frozen)
            {
                if (rigid != null)
                {
                    rigid.isKinematic = false;
                }
            }
            frozen.Clear();
        }

        private static void Apply(Placement inRig, Transform? target)
        {
            if (target != null)
            {
                target.SetPlacement(Handedness.Flip(inRig));
            }
        }

        private void AimCameras(CaveShow show)
        {
            for (int index = 0; index < Math.Min(cameras.Length, show.Viewports.Length); index++)
            {
                Camera camera = cameras[index];
                if (show.Project(index, camera.nearClipPlane, camera.farClipPlane) is Projection projection)
                {
                    var (left, top, width, height) = show.Viewports[index].Area;
                    camera.rect = new Rect(left, 1 - top - height, width, height);
                    camera.projectionMatrix = projection.Matrix.ToUnity();
                    Apply(projection.Camera, camera.transform);
                }
            }
        }

        private IEnumerator PresentTogether()
        {
            while (Show != null)
            {
                yield return drawn;
                try
                {
                    if (IsRunning)
                    {
                        Show?.Node.SwapBarrier();
                    }
                }
                catch (PulseException error) when (error.Status == PulseStatus.Stopped)
                {
                    End(error.Message);
                }
            }
        }

        private void LogEvents(CaveShow show)
        {
            while (show.Node.PollEvent(out _, out string? text))
            {
                Debug.Log(text, this);
            }
        }

        private void End(string? cause)
        {
            if (cause != null)
            {
                Debug.LogError(cause, this);
            }
            IsRunning = enabled = false;
            Ended?.Invoke(cause);
        }

        private void OnDisable()
        {
            StopAllCoroutines();
            using Layout? rig = layout;
            using CaveShow? show = Show;
            (Show, layout, IsRunning) = (null, null, false);
            if (show != null)
            {
                LogEvents(show);
                if (show.Node.IsLeader)
                {
                    show.Node.Finish();
                }
            }
        }
    }
}
