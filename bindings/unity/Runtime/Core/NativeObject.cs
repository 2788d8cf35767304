#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Pulse
{
    /// <summary>
    /// Owns one native object. Dispose of it when you are done; the finalizer is only a safety net.
    /// Use it from one thread at a time, except that any thread may dispose of it.
    /// </summary>
    public abstract unsafe class NativeObject : SafeHandle
    {
        private protected NativeObject() : base(IntPtr.Zero, ownsHandle: true) => Library.CheckAbi();

        /// <inheritdoc/>
        public override bool IsInvalid => handle == IntPtr.Zero;

        // The library looks each handle up and never reuses one, so a call needs no reference count.
        internal void* Id => IsClosed ? throw new ObjectDisposedException(GetType().Name) : (void*)handle;

        /// <summary>Checks a call on this object, which the finalizer must leave alone until then.</summary>
        internal bool Check(PulseStatus status)
        {
            GC.KeepAlive(this);
            return status.Check();
        }

        private protected abstract PulseStatus Free(void* id);

        /// <inheritdoc/>
        protected sealed override bool ReleaseHandle() =>
            Free((void*)handle) is PulseStatus.Ok or PulseStatus.InvalidHandle;
    }
}
