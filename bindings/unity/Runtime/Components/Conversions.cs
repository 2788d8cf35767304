#nullable enable
using UnityEngine;
using Numerics = System.Numerics;

namespace Pulse.Components
{
    /// <summary>Copies between Unity's types and the engine-free layer's. It leaves the axes alone: see <see cref="Handedness"/>.</summary>
    public static class Conversions
    {
        /// <summary>The same vector.</summary>
        public static Vector3 ToUnity(this Numerics.Vector3 vector) => new Vector3(vector.X, vector.Y, vector.Z);

        /// <summary>The same vector.</summary>
        public static Numerics.Vector3 ToNumerics(this Vector3 vector) => new Numerics.Vector3(vector.x, vector.y, vector.z);

        /// <summary>The same transformation, for Unity's column vectors.</summary>
        public static Matrix4x4 ToUnity(this Numerics.Matrix4x4 m) => new Matrix4x4(
            new Vector4(m.M11, m.M12, m.M13, m.M14),
            new Vector4(m.M21, m.M22, m.M23, m.M24),
            new Vector4(m.M31, m.M32, m.M33, m.M34),
            new Vector4(m.M41, m.M42, m.M43, m.M44));

        /// <summary>Where a transform is within its parent.</summary>
        public static Placement GetPlacement(this Transform transform)
        {
            Quaternion turn = transform.localRotation;
            var rotation = new Numerics.Quaternion(turn.x, turn.y, turn.z, turn.w);
            return new Placement(transform.localPosition.ToNumerics(), rotation, transform.localScale.ToNumerics());
        }

        /// <summary>Puts a transform somewhere within its parent.</summary>
        public static void SetPlacement(this Transform transform, Placement placement)
        {
            Numerics.Quaternion turn = placement.Rotation;
            transform.localPosition = placement.Position.ToUnity();
            transform.localRotation = new Quaternion(turn.X, turn.Y, turn.Z, turn.W);
            transform.localScale = placement.Scale.ToUnity();
        }
    }
}
