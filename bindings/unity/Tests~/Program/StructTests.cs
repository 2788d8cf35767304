using System;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;
using static Pulse.Tests.Support;

namespace Pulse.Tests
{
    internal static unsafe class StructTests
    {
        public static void Run()
        {
            // The library writes straight into these, so each must have the shape of its generated twin.
            Check(sizeof(Address) == sizeof(PulseAddress) && sizeof(Parcel) == sizeof(PulseParcel));
            Check(sizeof(PeerPose) == sizeof(PulsePose));
            Check(Marshal.OffsetOf<PeerPose>(nameof(PeerPose.Source)) == Marshal.OffsetOf<PulsePose>(nameof(PulsePose.source)));

            // Each declaration finds its function.
            foreach (MethodInfo method in typeof(Native).GetMethods(BindingFlags.Static | BindingFlags.NonPublic))
            {
                Marshal.Prelink(method);
            }

            const string wallet = "0x000102030405060708090a0b0c0d0e0f101112ff";
            Check(Address.Parse(wallet.Replace("ff", "FF", StringComparison.Ordinal)).ToString() == wallet);
            Check(Enumerable.Range(2, 40).All(at => Address.Parse(wallet.Remove(at, 1).Insert(at, "7")) != Address.Parse(wallet) || wallet[at] == '7'));
            Check(Thrown<PulseException>(() => Address.Parse("0x12"))?.Status == PulseStatus.InvalidArgument);

            // FNV-1a's published value for "a".
            Check(new StateHasher().Bytes(new[] { (byte)'a' }).Finish() == 0xaf63dc4c8601ec8c);
            Check(new Deeplink("decentraland://open?position=5,-6") is { Realm: null, Position: { X: 5, Z: -6 } });
        }
    }
}
