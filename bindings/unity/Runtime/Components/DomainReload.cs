#if UNITY_EDITOR
using UnityEditor;

namespace Pulse.Components
{
    /// <summary>The editor never unloads a native library, so its threads and sockets would outlive the scripts that own them.</summary>
    internal static class DomainReload
    {
        [InitializeOnLoadMethod]
        private static void FreeBeforeEachReload() => AssemblyReloadEvents.beforeAssemblyReload += Library.FreeAll;
    }
}
#endif
