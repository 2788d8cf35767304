#nullable enable

namespace Pulse
{
    /// <summary>A square of 16 m.</summary>
    public readonly struct Parcel
    {
        /// <summary>The parcel at these coordinates.</summary>
        public Parcel(int x, int z) => (X, Z) = (x, z);

        /// <summary>Parcels east of the origin.</summary>
        public int X { get; }

        /// <summary>Parcels north of the origin.</summary>
        public int Z { get; }
    }

    /// <summary>Where a deeplink leads. Going there is the application's part.</summary>
    public sealed unsafe class Deeplink
    {
        private PulseLink raw;

        /// <summary>Reads a link such as <c>decentraland://open?position=0,0</c>.</summary>
        public Deeplink(string link) => Realm = new Buffer<byte>().ReadText(link, (link, buffer, capacity, size) =>
        {
            using var text = new Utf8(link);
            fixed (PulseLink* target = &raw)
            {
                return Native.pulse_link_parse(text, target, (byte*)buffer, capacity, size);
            }
        }) is { Length: > 0 } realm ? realm : null;

        /// <summary>A realm's name or URL, if the link has one.</summary>
        public string? Realm { get; }

        /// <summary>The parcel, if the link has one.</summary>
        public Parcel? Position => raw.has_position == 0 ? null : new Parcel(raw.position.x, raw.position.z);
    }
}
