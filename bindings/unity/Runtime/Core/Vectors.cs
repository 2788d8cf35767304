#nullable enable
using System.Numerics;

namespace Pulse
{
    internal partial struct PulseVector
    {
        public static implicit operator Vector3(PulseVector vector) => new Vector3(vector.x, vector.y, vector.z);

        public static implicit operator PulseVector(Vector3 vector) => new PulseVector { x = vector.X, y = vector.Y, z = vector.Z };
    }

    internal partial struct LockstepQuaternion
    {
        public static implicit operator Quaternion(LockstepQuaternion turn) => new Quaternion(turn.x, turn.y, turn.z, turn.w);

        public static implicit operator LockstepQuaternion(Quaternion turn) =>
            new LockstepQuaternion { x = turn.X, y = turn.Y, z = turn.Z, w = turn.W };
    }
}
