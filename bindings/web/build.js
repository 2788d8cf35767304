// Turns build/wasm, which `cargo xtask web` has made, into the package in dist and the demo's page
// in demo/dist.

import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { optimize } from "./optimize.js";

/** @type {(script: string, ...words: string[]) => void} */
const run = (script, ...words) => {
  execFileSync(process.execPath, [`node_modules/${script}`, ...words], { stdio: "inherit" });
};

for (const folder of ["dist", "demo/dist"]) rmSync(folder, { recursive: true, force: true });
const shared = /** @type {const} */ ({ bundle: true, format: "esm", target: "es2022" });

// wasm-bindgen repeats our dependencies there, which hides that its files are ES modules.
rmSync("build/wasm/package.json", { force: true });
// The generated loader has a default path, which a user's bundler would look for.
const loader = "build/wasm/pulse_web_wasm.js";
writeFileSync(loader, readFileSync(loader, "utf8").replace("pulse_web_wasm_bg.wasm", "pulse.wasm"));
await build({ ...shared, entryPoints: ["ts/index.ts"], outdir: "dist", packages: "external" });
run("typescript/bin/tsc", "--project", "tsconfig.build.json");
writeFileSync("dist/index.d.ts", 'export * from "./ts/index.js";\n');
// npm packs no symbolic links.
for (const name of ["LICENSE-MIT", "LICENSE-APACHE"]) copyFileSync(name, `dist/${name}`);

writeFileSync("dist/pulse.wasm", optimize(readFileSync("build/wasm/pulse_web_wasm_bg.wasm")));

await build({
  ...shared,
  entryPoints: ["demo/main.ts", "demo/style.css"],
  outdir: "demo/dist",
  minify: true,
  // The demo's realm has ws-rooms only.
  external: ["livekit-client"],
});
copyFileSync("demo/index.html", "demo/dist/index.html");
copyFileSync("dist/pulse.wasm", "demo/dist/pulse.wasm");
