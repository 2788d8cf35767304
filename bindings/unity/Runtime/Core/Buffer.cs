#nullable enable
using System;
using System.Text;

namespace Pulse
{
    /// <summary>A native call that fills an array. Pass what it needs as the state, so that it captures nothing.</summary>
    internal unsafe delegate PulseStatus Fill<TState>(TState state, void* items, nuint capacity, nuint* count);

    /// <summary>An array for the library to fill, which grows when it is too short and is then reused.</summary>
    internal sealed unsafe class Buffer<T> where T : unmanaged
    {
        private T[] items = new T[16];
        private int count;

        /// <summary>What the latest call wrote.</summary>
        public ReadOnlySpan<T> Filled => items.AsSpan(0, count);

        /// <summary>Returns whether there was a result.</summary>
        public bool TryRead<TState>(TState state, Fill<TState> fill)
        {
            count = 0;
            while (true)
            {
                nuint needed = 0;
                PulseStatus status;
                fixed (T* start = items)
                {
                    status = fill(state, start, (nuint)items.Length, &needed);
                }
                if (status != PulseStatus.ShortBuffer)
                {
                    count = status.Check() ? (int)needed : 0;
                    return status == PulseStatus.Ok;
                }
                items = new T[checked((int)(needed + needed / 2))];
            }
        }

        public ReadOnlySpan<T> Read<TState>(TState state, Fill<TState> fill) => TryRead(state, fill) ? Filled : default;
    }

    internal static class Buffer
    {
        /// <summary>The text that the call writes, or null if it has none.</summary>
        public static string? ReadText<TState>(this Buffer<byte> buffer, TState state, Fill<TState> fill) =>
            buffer.TryRead(state, fill) ? Encoding.UTF8.GetString(buffer.Filled[..^1]) : null;
    }
}
