using Pulse.Components;
using UnityEngine;

namespace Pulse.Samples
{
    /// <summary>
    /// Run <c>pulse cave check --example &gt; Assets/StreamingAssets/rig.toml</c>, put this on an empty object in a new
    /// scene, and press Play. The arrow keys turn the ring, and the space bar throws the cube.
    /// </summary>
    public sealed class CaveSample : MonoBehaviour
    {
        private CaveNode node;
        private Transform ring;
        private Rigidbody cube;
        private float angle;

        private void Start()
        {
            GameObject.CreatePrimitive(PrimitiveType.Plane);
            cube = Cube(new Vector3(0, 3, 3), null).gameObject.AddComponent<Rigidbody>();
            ring = new GameObject("Ring").transform;
            for (int index = 0; index < 24; index++)
            {
                float turn = index * Mathf.PI / 12;
                Cube(new Vector3(6 * Mathf.Sin(turn), 1.5f, 6 * Mathf.Cos(turn)), ring);
            }

            // The node reads its fields when it is enabled, so the rig is inactive until they are set.
            var rig = new GameObject("Rig");
            rig.SetActive(false);
            Camera.main.transform.SetParent(rig.transform);
            node = rig.AddComponent<CaveNode>();
            node.cameras = new[] { Camera.main };
            node.synced = new[] { cube.transform };
            node.axes = new[] { "Horizontal" };
            node.keys = new[] { KeyCode.Space };
            node.FrameBegan += Simulate;
            node.Ended += _ => Application.Quit();
            rig.SetActive(true);
        }

        private static Transform Cube(Vector3 position, Transform parent)
        {
            Transform made = GameObject.CreatePrimitive(PrimitiveType.Cube).transform;
            made.SetParent(parent);
            made.position = position;
            return made;
        }

        /// <summary>Every PC turns the ring for itself, from the same time and input. Only the leader moves the cube.</summary>
        private void Simulate(Bundle bundle)
        {
            angle += (10 + 60 * node.GetAxis("Horizontal")) * node.DeltaTime;
            ring.localRotation = Quaternion.Euler(0, angle, 0);
            node.StateHash = new StateHasher().Floats(stackalloc[] { angle }).Finish();
            if (node.Show.Node.IsLeader && node.GetKey(KeyCode.Space))
            {
                cube.AddForce(new Vector3(0, 30, 0));
            }
        }
    }
}
