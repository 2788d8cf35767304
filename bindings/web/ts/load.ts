import instantiate from "../build/wasm/pulse_web_wasm.js";

let loading: Promise<unknown> | undefined;

/**
 * Loads the wasm, once. Everything that needs it calls this, so call it yourself only to load it
 * early, or from elsewhere than `pulse.wasm` beside this module.
 */
export async function load(
  source?: string | URL | Response | BufferSource | WebAssembly.Module,
): Promise<void> {
  loading ??= instantiate({ module_or_path: source ?? new URL("./pulse.wasm", import.meta.url) });
  try {
    await loading;
  } catch (error) {
    loading = undefined;
    throw error;
  }
}
