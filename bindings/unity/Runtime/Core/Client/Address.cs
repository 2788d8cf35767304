#nullable enable
using System;

namespace Pulse
{
    /// <summary>A player's wallet.</summary>
    public readonly unsafe struct Address : IEquatable<Address>
    {
#pragma warning disable CS0649 // The library writes them.
        // The 20 bytes of a PulseAddress, as words that compare quickly.
        private readonly uint first, second, third, fourth, fifth;
#pragma warning restore CS0649

        /// <summary>Reads <c>0x</c> and 40 hex digits, in either case.</summary>
        public static Address Parse(string text)
        {
            using var utf8 = new Utf8(text);
            Address address;
            Native.pulse_address_parse(utf8, (PulseAddress*)&address).Check();
            return address;
        }

        /// <summary>The address in lower case.</summary>
        public override string ToString()
        {
            Address copy = this;
            byte* text = stackalloc byte[(int)Native.PULSE_ADDRESS_TEXT_SIZE];
            Native.pulse_address_format((PulseAddress*)&copy, text, Native.PULSE_ADDRESS_TEXT_SIZE, null).Check();
            return new string((sbyte*)text);
        }

        /// <inheritdoc/>
        public bool Equals(Address other) =>
            first == other.first && second == other.second && third == other.third && fourth == other.fourth && fifth == other.fifth;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Address other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => HashCode.Combine(first, second, third, fourth, fifth);

        /// <summary>Whether both are the same wallet.</summary>
        public static bool operator ==(Address left, Address right) => left.Equals(right);

        /// <summary>Whether they are different wallets.</summary>
        public static bool operator !=(Address left, Address right) => !left.Equals(right);

        internal static Address From(PulseAddress address) => *(Address*)&address;
    }
}
