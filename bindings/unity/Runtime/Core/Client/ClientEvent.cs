#nullable enable
using System;
using System.Text;

namespace Pulse
{
    /// <summary>Something to know or do. Its <see cref="Kind"/> says which members count. It is valid until the next poll.</summary>
    public readonly ref struct ClientEvent
    {
        internal ClientEvent(in PulseClientEvent raw, ReadOnlySpan<byte> parts)
        {
            (Kind, Address, Value, Code) = (raw.kind, Address.From(raw.address), raw.value, (int)raw.code);
            // The library writes the three parts one after the other, each with a zero byte after it.
            IdUtf8 = parts[..(int)raw.id_length];
            TextUtf8 = parts.Slice(IdUtf8.Length + 1, (int)raw.text_length);
            Data = parts.Slice(IdUtf8.Length + TextUtf8.Length + 2, (int)raw.data_length);
        }

        /// <summary>What happened.</summary>
        public PulseEventKind Kind { get; }

        /// <summary>The player that it concerns.</summary>
        public Address Address { get; }

        /// <summary>A number.</summary>
        public long Value { get; }

        /// <summary>A small number, or an enum's value.</summary>
        public int Code { get; }

        /// <summary>The id of what it concerns, as a new string.</summary>
        public string Id => Encoding.UTF8.GetString(IdUtf8);

        /// <summary>Words, as a new string. A peer may have chosen them, so turn rich text off where they are shown.</summary>
        public string Text => Encoding.UTF8.GetString(TextUtf8);

        /// <summary><see cref="Id"/>, without garbage.</summary>
        public ReadOnlySpan<byte> IdUtf8 { get; }

        /// <summary><see cref="Text"/>, without garbage.</summary>
        public ReadOnlySpan<byte> TextUtf8 { get; }

        /// <summary>A payload.</summary>
        public ReadOnlySpan<byte> Data { get; }
    }
}
