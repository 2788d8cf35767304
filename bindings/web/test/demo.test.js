// The page of `pulse demo --web`, used as a person would.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, newTab } from "./support/browser.js";
import { watch } from "./support/player.js";
import { eventually, start, tool } from "./support/programs.js";

/** @import { TestContext } from "node:test" */
/** @import { Page } from "playwright-core" */

const browser = await launch({ after });
// Without a graphics card, drawing at full size and pace would take all of a small machine.
await browser.addInitScript(`
  devicePixelRatio = 0.2;
  requestAnimationFrame = (draw) => setTimeout(draw, 100);
`);

/** @type {(t: TestContext, bots: number) => Promise<{ url: string, stop: () => Promise<void> }>} */
async function demo(t, bots) {
  const { lines, stop } = start(t, tool("PULSE_PROGRAM"), ["demo", "--web", "--bots", `${bots}`]);
  return { url: await eventually("the first line", () => lines[0]), stop };
}

/** @type {(page: Page, selector: string, text: string | RegExp) => Promise<void>} */
const shows = (page, selector, text) =>
  page.locator(selector).filter({ hasText: text }).first().waitFor({ state: "attached" });

test("by keyboard alone, two tabs walk, emote, chat and switch; text stays text", async (t) => {
  const { url, stop } = await demo(t, 2);
  const [bob, ada] = [await newTab(t, browser), await newTab(t, browser)];
  /** @type {string[]} */
  const requests = [];
  ada.on("request", (request) => requests.push(request.url()));
  for (const page of [bob, ada]) await page.setViewportSize({ width: 1110, height: 500 });
  await bob.goto(`${url}?name=Bob`);
  await ada.goto(`${url}?name=${encodeURIComponent("<img src=x>")}`);
  await shows(ada, "#status", "4 here, over WebTransport");
  await shows(ada, "#labels .name", "Otter");
  await shows(ada, "#debug", "Pulse: established");
  await shows(ada, "#scene-title", /The plaza scene sees [1-3] player/);
  await shows(ada, "#rate-pulse", /[1-9]/);

  const seen = `client.peers().find((it) => it.name === "<img src=x>")`;
  await ada.keyboard.down("KeyW");
  await watch(bob).until("Ada to walk north", `${seen}?.position?.[2] > -9`);
  await ada.keyboard.up("KeyW");
  await eventually("Ada's dance", async () => {
    await ada.keyboard.press("Digit2");
    return bob.evaluate(`${seen}.emote?.id === "dance"`);
  });
  const markup = "<script>alert(1)</script><b>wasd</b>";
  await ada.keyboard.press("Enter");
  await ada.keyboard.insertText(markup);
  await ada.keyboard.press("Enter");
  await bob.bringToFront();
  await shows(bob, "#log li", `<img src=x>${markup}`);
  await shows(bob, "#labels .name", "<img src=x>");
  await shows(bob, "#debug", "<img src=x>");
  assert.equal(await bob.locator("body img, body script").count(), 0);

  // Past the button that hides the panels, to the first switch.
  for (const key of ["Tab", "Tab", "Space"]) await bob.keyboard.press(key);
  await shows(bob, "#status", "4 here, through rooms");
  for (const key of ["Space", "Tab", "Space"]) await bob.keyboard.press(key);
  await shows(bob, "#debug", /Pulse: established.*dual-ch OFF/);
  for (const key of ["Tab", "Space"]) await bob.keyboard.press(key);
  await shows(bob, "#debug", "LIVEKIT DISABLED");
  await shows(bob, "#status", "4 here, over WebTransport");
  assert.ok(await bob.locator("#alert").isHidden());

  await stop();
  await bob.getByRole("alert").filter({ hasText: "The server is gone" }).waitFor();
  assert.deepEqual(
    requests.filter((it) => !it.replace("blob:", "").startsWith(url)),
    [],
  );
});

test("on a phone everything fits, and the stick walks", async (t) => {
  const { url } = await demo(t, 0);
  const page = await newTab(t, browser);
  const device = await browser.newCDPSession(page);
  await page.setViewportSize({ width: 360, height: 640 });
  await device.send("Emulation.setTouchEmulationEnabled", { enabled: true });
  await page.goto(url);
  await shows(page, "#status", "1 here, over WebTransport");
  await shows(page, "#scene-title", "plaza");

  const stick = await page.locator("#stick").boundingBox();
  const touchPoints = [{ x: Number(stick?.x) + 110, y: Number(stick?.y) + 58 }];
  await device.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints });
  await shows(page, "#scene-title", "garden");
  await device.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });

  await page.getByRole("button", { name: "Panels" }).click();
  for (const control of await page.locator("button, input, #stick, #panels").all()) {
    const box = await control.boundingBox();
    assert.ok(box && box.x >= 0 && box.x + box.width <= 360 && box.y + box.height <= 640);
  }
});
