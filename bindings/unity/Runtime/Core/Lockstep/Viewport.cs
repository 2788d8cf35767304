#nullable enable
using System.Numerics;

namespace Pulse
{
    /// <summary>A window for the application to open.</summary>
    public readonly struct Window
    {
#pragma warning disable CS0649 // The library writes it.
        private readonly LockstepWindow raw;
#pragma warning restore CS0649

        /// <summary>Its upper left corner on the desktop in pixels, if the layout says.</summary>
        public (int X, int Y)? Position => raw.has_position == 0 ? null : (raw.x, raw.y);

        /// <summary>Its size in pixels, if the layout says.</summary>
        public (int Width, int Height)? Size => raw.width == 0 ? null : ((int)raw.width, (int)raw.height);

        /// <summary>Its monitor, counting from 0, if the layout says.</summary>
        public int? Monitor => raw.monitor < 0 ? null : raw.monitor;

        /// <summary>Whether it takes over its monitor.</summary>
        public bool IsFullscreen => raw.is_fullscreen != 0;
    }

    /// <summary>One wall, as one eye sees it, in a part of a window.</summary>
    public readonly unsafe struct Viewport
    {
#pragma warning disable CS0649 // The library writes it.
        private readonly LockstepViewport raw;
#pragma warning restore CS0649

        /// <summary>The eye that it is for.</summary>
        public LockstepEye Eye => raw.eye;

        /// <summary>The index of its window.</summary>
        public int Window => (int)raw.window;

        /// <summary>Its place as fractions of the window, from the upper left.</summary>
        public (float Left, float Top, float Width, float Height) Area => (raw.left, raw.top, raw.width, raw.height);

        /// <summary>The view of an eye at this point of the rig. It is null while the eye is in the wall's plane or behind it.</summary>
        public Projection? Project(Vector3 eye, float near, float far, LockstepDepthRange depth = LockstepDepthRange.MinusOneToOne)
        {
            LockstepWall wall = raw.wall;
            PulseVector point = eye;
            LockstepProjection projection;
            return Native.lockstep_wall_project(&wall, &point, near, far, (uint)depth, &projection).Check()
                ? new Projection(*(Matrix4x4*)projection.view, *(Matrix4x4*)projection.matrix)
                : null;
        }
    }

    /// <summary>One eye's view through one wall. Its matrices multiply row vectors, as all of <c>System.Numerics</c> does.</summary>
    public readonly struct Projection
    {
        internal Projection(Matrix4x4 view, Matrix4x4 matrix) => (View, Matrix) = (view, matrix);

        /// <summary>From the rig's coordinates to view space, which looks along -Z.</summary>
        public Matrix4x4 View { get; }

        /// <summary>From view space to clip space.</summary>
        public Matrix4x4 Matrix { get; }

        /// <summary>Where a camera stands in the rig's axes: at the eye, squarely facing the wall.</summary>
        public Placement Camera
        {
            get
            {
                Matrix4x4.Invert(View, out Matrix4x4 camera);
                return new Placement(camera.Translation, Quaternion.CreateFromRotationMatrix(camera), Vector3.One);
            }
        }
    }
}
