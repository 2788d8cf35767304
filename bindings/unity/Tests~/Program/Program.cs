using System;

namespace Pulse.Tests
{
    /// <summary>Run by <c>cargo xtask interop bindings</c> and <c>cargo xtask package --bench</c>.</summary>
    internal static class Program
    {
        private static void Main(string[] arguments)
        {
            if (arguments[0] == "bench")
            {
                FrameBenchmark.Run(crowd: arguments[1]);
                return;
            }
            var (counterpart, realm, layouts) = (arguments[0], arguments[1], arguments[2]);
            StructTests.Run();
            ClientTests.Run(counterpart, realm);
            ClusterTests.Run(counterpart);
            ComponentTests.Run(realm, layouts);
            Console.WriteLine("C#: ok");
        }
    }
}
