// The package as a user gets it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { build } from "esbuild";
import { launch, newTab, PACKAGE, site } from "./support/browser.js";
import { eventually, pulse, serve } from "./support/programs.js";

const PROGRAM = `
import { Field, GameClient, STRIDE } from "pulse-web";

const client = await GameClient.guest(location.hash.slice(1), "Ada");
client.onEvent((event) => {
  if (event.type === "chat") document.title = event.chat.text;
  // @ts-expect-error Only some events have an address.
  void event.address;
});
requestAnimationFrame(function frame() {
  client.setState({ position: [8, 0, 8] });
  const { addresses, data } = client.poses(client.poll());
  const places = addresses.map((_, index) => data[index * STRIDE + Field.X]?.toFixed());
  document.documentElement.dataset.drawn = places.join();
  requestAnimationFrame(frame);
});
`;

test("packed and installed in an empty project, it type-checks, bundles and runs", async (t) => {
  const project = mkdtempSync(join(tmpdir(), "pulse-project-"));
  t.after(() => rmSync(project, { recursive: true }));
  /** @type {(program: string, ...words: string[]) => string} */
  const run = (program, ...words) =>
    execFileSync(program, words, { cwd: project, encoding: "utf8" });
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  writeFileSync(join(project, "main.ts"), PROGRAM);
  const archive = run("npm", "pack", "--silent", PACKAGE).trim();
  run("npm", "install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--silent", archive);
  const tsc = join(PACKAGE, "node_modules/typescript/bin/tsc");
  run(process.execPath, tsc, "--strict", "--noEmit", "--module", "nodenext", "main.ts");
  const options = /** @type {const} */ ({ bundle: true, splitting: true, format: "esm" });
  await build({ ...options, absWorkingDir: project, entryPoints: ["main.ts"], outdir: "out" });
  const wasm = createRequire(join(project, "main.ts")).resolve("pulse-web/pulse.wasm");
  copyFileSync(wasm, join(project, "out/pulse.wasm"));

  const { url } = await serve(t);
  const native = pulse(t, `join ${url} --position 1,0`);
  const page = await newTab(t, await launch(t));
  await page.goto(`${await site(t, join(project, "out"))}#${url}`);
  await page.addScriptTag({ url: "/main.js", type: "module" });
  await native.prints({ event: "profile", name: "Ada" });
  native.child.stdin.write("it works\n");
  await eventually("the chat line", async () => (await page.title()) === "it works");
  const drawn = await eventually("a pose", () => page.locator("html").getAttribute("data-drawn"));
  assert.ok(16 <= Number(drawn) && Number(drawn) <= 32, `drawn at x = ${drawn}`);
});

test("the wasm is at most 300 KiB with Brotli", (t) => {
  const wasm = readFileSync(join(PACKAGE, "dist/pulse.wasm"));
  const [brotli, gzip] = [brotliCompressSync(wasm).length, gzipSync(wasm, { level: 9 }).length];
  t.diagnostic(`${wasm.length} bytes: ${brotli} with Brotli, ${gzip} with gzip`);
  assert.ok(brotli <= 300 * 1024);
});
