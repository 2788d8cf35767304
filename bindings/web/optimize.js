// Makes the wasm small.

import binaryen from "binaryen";

/** Nothing prints a panic's message in a browser, so the code that would word it can go. */
const PANICS =
  /^(core::panicking::|std::panicking::|core::(option|result)::(unwrap|expect)_failed|core::cell::panic_|core::(slice|str)::.*_fail|alloc::raw_vec::(handle_error|capacity_overflow)|alloc::alloc::handle_alloc_error)/;

/** @param {Uint8Array} wasm With its names. */
export function optimize(wasm) {
  const module = binaryen.readBinary(wasm);
  for (let index = 0; index < module.getNumFunctions(); index++) {
    const reference = module.getFunctionByIndex(index);
    const { name, body } = binaryen.getFunctionInfo(reference);
    // Binaryen's types leave this call out.
    const { setBody } = Reflect.get(binaryen, "Function");
    if (body && PANICS.test(name)) setBody(reference, module.unreachable());
  }
  binaryen.setOptimizeLevel(2);
  binaryen.setShrinkLevel(2);
  module.optimize();
  // Like next to like, which compresses better.
  module.runPasses(["reorder-functions-by-name", "strip-producers", "strip-target-features"]);
  return module.emitBinary();
}
