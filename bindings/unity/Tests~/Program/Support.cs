using System;
using System.Diagnostics;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Pulse.Tests
{
    internal static class Support
    {
        public static void Check(bool condition, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
        {
            if (!condition)
            {
                throw new InvalidOperationException($"{Path.GetFileName(file)}:{line}: not so");
            }
        }

        public static void Until(Func<bool> isDone, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
        {
            for (var waited = Stopwatch.StartNew(); !isDone(); Thread.Sleep(10))
            {
                Check(waited.Elapsed < TimeSpan.FromMinutes(1), file, line);
            }
        }

        /// <summary>What the action throws, or null.</summary>
        public static T? Thrown<T>(Action action) where T : Exception
        {
            try
            {
                action();
                return null;
            }
            catch (T error)
            {
                return error;
            }
        }

        /// <summary>The managed bytes that a hundred runs of the action allocate, once it is warm.</summary>
        public static long Garbage(Action action)
        {
            action();
            long before = GC.GetAllocatedBytesForCurrentThread();
            for (int run = 0; run < 100; run++)
            {
                action();
            }
            return GC.GetAllocatedBytesForCurrentThread() - before;
        }
    }

    /// <summary>A Rust program, spoken to in lines.</summary>
    internal sealed class Child : IDisposable
    {
        private readonly Process process;

        public Child(string program, string arguments) => process = Process.Start(
            new ProcessStartInfo(program, arguments) { UseShellExecute = false, RedirectStandardInput = true, RedirectStandardOutput = true });

        public string ReadLine() => process.StandardOutput.ReadLine() ?? throw new EndOfStreamException();

        public string Ask(string line)
        {
            process.StandardInput.WriteLine(line);
            process.StandardInput.Flush();
            return ReadLine();
        }

        public void Dispose()
        {
            process.StandardInput.Close();
            if (!process.WaitForExit(10_000))
            {
                process.Kill();
            }
            process.Dispose();
        }
    }
}
