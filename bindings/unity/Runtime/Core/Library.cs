#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Pulse
{
    /// <summary>A call on the native library failed.</summary>
    public sealed class PulseException : Exception
    {
        internal PulseException(PulseStatus status, string? message) : base(message) => Status = status;

        /// <summary>The kind of failure.</summary>
        public PulseStatus Status { get; }
    }

    /// <summary>The native library as a whole.</summary>
    public static unsafe class Library
    {
        /// <summary>Whether this build has the client. Every build has lockstep.</summary>
        public static bool HasClient => (Native.pulse_features() & Native.PULSE_FEATURE_CLIENT) != 0;

        /// <summary>Whether this build has voice.</summary>
        public static bool HasVoice => (Native.pulse_features() & Native.PULSE_FEATURE_VOICE) != 0;

        /// <summary>How many native objects have yet to be disposed of.</summary>
        public static int HandleCount => (int)Native.pulse_handle_count();

        /// <summary>Frees every native object in the process. Using one afterwards throws; disposing of it does not.</summary>
        public static void FreeAll() => Native.pulse_free_all().Check();

        internal static void CheckAbi() => Native.pulse_check_abi(Native.PULSE_ABI_MAJOR, Native.PULSE_ABI_MINOR).Check();

        /// <summary>Throws for a failure, and otherwise says whether there was a result.</summary>
        internal static bool Check(this PulseStatus status)
        {
            if (status < 0)
            {
                throw new PulseException(status, Marshal.PtrToStringUTF8((IntPtr)Native.pulse_last_error()));
            }
            return status == PulseStatus.Ok;
        }

        /// <summary>Whole milliseconds, where 0 stands for none, so that a short span is not taken for none.</summary>
        internal static uint Milliseconds(this TimeSpan span) =>
            (uint)Math.Clamp(Math.Ceiling(span.TotalMilliseconds), 0, uint.MaxValue);
    }
}
