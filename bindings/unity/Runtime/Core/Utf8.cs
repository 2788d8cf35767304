#nullable enable
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Text;

namespace Pulse
{
    /// <summary>A text, or a list of texts, as C takes it. It makes no garbage.</summary>
    internal readonly unsafe ref struct Utf8
    {
        private readonly byte* memory;

        /// <summary>One text, or a null pointer for null.</summary>
        public Utf8(string? text)
        {
            memory = null;
            if (text != null)
            {
                int size = SizeOf(text);
                memory = (byte*)Marshal.AllocHGlobal(size);
                Write(text, memory, size);
            }
        }

        /// <summary>An array of pointers, followed by the texts that they point to.</summary>
        public Utf8(IReadOnlyList<string>? texts)
        {
            memory = null;
            if (texts == null)
            {
                return;
            }
            int used = texts.Count * sizeof(byte*), size = used;
            for (int index = 0; index < texts.Count; index++)
            {
                size = checked(size + SizeOf(texts[index]));
            }
            memory = (byte*)Marshal.AllocHGlobal(size);
            for (int index = 0; index < texts.Count; index++)
            {
                ((byte**)memory)[index] = memory + used;
                used += Write(texts[index], memory + used, size - used);
            }
        }

        public byte** List => (byte**)memory;

        public static implicit operator byte*(Utf8 text) => text.memory;

        public void Dispose() => Marshal.FreeHGlobal((IntPtr)memory);

        private static int SizeOf(string text) => text.Contains('\0')
            ? throw new PulseException(PulseStatus.InvalidArgument, "a text cannot hold the character U+0000")
            : Encoding.UTF8.GetByteCount(text) + 1;

        private static int Write(string text, byte* target, int capacity)
        {
            int length = Encoding.UTF8.GetBytes(text, new Span<byte>(target, capacity));
            target[length] = 0;
            return length + 1;
        }
    }
}
