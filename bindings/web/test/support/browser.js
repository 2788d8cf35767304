// A real Chromium, and a site of another origin than any realm's.

import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { eventually, PATIENCE_MS, portOf, start } from "./programs.js";

/** @import { Scope } from "./programs.js" */
/** @import { BrowserContext } from "playwright-core" */

export const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));

const FLAGS = [
  "--headless",
  "--no-sandbox",
  "--no-first-run",
  "--remote-debugging-port=0",
  // Nothing leaves the machine.
  "--disable-background-networking",
  "--disable-component-update",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter",
  "--allow-loopback-in-peer-connection",
  "--autoplay-policy=no-user-gesture-required",
  "--enable-unsafe-swiftshader",
  "--enable-precise-memory-info",
  // What a tab suffers after five hidden minutes, it suffers here after a second.
  "--enable-features=IntensiveWakeUpThrottling:grace_period_seconds/1",
];

const BLANK = `<!doctype html><script type="importmap">{"imports": {
  "pulse-web": "/dist/index.js",
  "livekit-client": "/node_modules/livekit-client/dist/livekit-client.esm.mjs"
}}</script>`;

/**
 * Starts `$CHROMIUM`, or `chromium`. Playwright only attaches to it, because a browser that
 * Playwright starts never throttles a page.
 * @param {Scope} t
 */
export async function launch(t) {
  const profile = mkdtempSync(join(tmpdir(), "pulse-chromium-"));
  const words = [...FLAGS, `--user-data-dir=${profile}`, "about:blank"];
  start(t, process.env.CHROMIUM ?? "chromium", words);
  t.after(() => rmSync(profile, { recursive: true, force: true, maxRetries: 20 }));
  const file = join(profile, "DevToolsActivePort");
  const port = await eventually("Chromium", () =>
    existsSync(file) ? readFileSync(file, "utf8") : "",
  );
  const url = `http://127.0.0.1:${Number.parseInt(port, 10)}`;
  const browser = await chromium.connectOverCDP(url);
  const context = /** @type {BrowserContext} */ (browser.contexts()[0]);
  context.setDefaultTimeout(PATIENCE_MS);
  return context;
}

/**
 * Serves a folder's files, and at `/` an empty page that can import the package.
 * @param {Scope} t
 */
export async function site(t, folder = PACKAGE) {
  const server = createServer(async (request, response) => {
    const path = new URL(request.url ?? "", "http://site").pathname;
    const body = path === "/" ? BLANK : await readFile(join(folder, path)).catch(() => undefined);
    const type = { "": "text/html", ".wasm": "application/wasm" }[extname(path)];
    response.writeHead(body ? 200 : 404, {
      "content-type": type ?? "text/javascript",
      // For a precise clock.
      "cross-origin-opener-policy": "same-origin",
      "cross-origin-embedder-policy": "credentialless",
    });
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${portOf(server)}/`;
}

/**
 * A new tab. An error that its page leaves uncaught fails the test.
 * @param {Scope} t
 * @param {BrowserContext} browser
 */
export async function newTab(t, browser) {
  const page = await browser.newPage();
  page.on("pageerror", (error) => {
    setImmediate(() => {
      throw error;
    });
  });
  t.after(() => page.close().catch(() => {}));
  return page;
}
