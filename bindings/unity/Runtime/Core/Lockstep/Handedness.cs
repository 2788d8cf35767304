#nullable enable
using System.Numerics;

namespace Pulse
{
    /// <summary>
    /// The one place where axes are converted. A rig is right-handed, with its front wall towards -Z. Unity is
    /// left-handed, with it towards +Z. Avatars need no conversion, since Decentraland's axes are Unity's.
    /// </summary>
    public static class Handedness
    {
        /// <summary>From the rig's axes to Unity's, or back.</summary>
        public static Placement Flip(Placement placement)
        {
            Vector3 at = placement.Position;
            Quaternion turn = placement.Rotation;
            return new Placement(new Vector3(at.X, at.Y, -at.Z), new Quaternion(-turn.X, -turn.Y, turn.Z, turn.W), placement.Scale);
        }
    }
}
