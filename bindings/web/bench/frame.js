// What a frame with 1,000 moving peers costs in Chromium, and how soon the demo shows an avatar.
// `cargo xtask web bench` runs it. The last line is JSON.

import { launch, newTab, site } from "../test/support/browser.js";
import { eventually, start, tool } from "../test/support/programs.js";

/** @type {(() => unknown)[]} */
const chores = [];
const t = { after: (/** @type {() => unknown} */ chore) => void chores.push(chore) };

/** @type {(values: number[]) => number} */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
/** @type {(millis: number[]) => number} */
const meanMicros = (millis) => (1000 * millis.reduce((a, b) => a + b)) / millis.length;

try {
  const browser = await launch(t);
  const page = await newTab(t, browser);
  await page.goto(await site(t));
  /** @type {{ frames: number[], intake: number[] }[]} */
  const rounds = [];
  for (let round = 0; round < 21; round++) {
    rounds.push(
      await page.evaluate('import("/test/support/crowd.js").then((it) => it.play(1000, "millis"))'),
    );
  }
  await page.close();

  const { lines } = start(t, tool("PULSE_PROGRAM"), ["demo", "--web"]);
  const url = await eventually("the demo", () => lines[0]);
  const loads = [];
  for (let load = 0; load < 7; load++) {
    const tab = await newTab(t, browser);
    await tab.goto(url);
    const mark = () => performance.getEntriesByName("first-avatar")[0]?.startTime;
    loads.push(Math.round(await eventually("an avatar", () => tab.evaluate(mark))));
    await tab.close();
  }
  const summary = {
    frame_us: +median(rounds.map((round) => meanMicros(round.frames))).toFixed(1),
    intake_us: +median(rounds.map((round) => meanMicros(round.intake))).toFixed(1),
    first_avatar_ms: loads,
  };
  console.log(JSON.stringify(summary));
} finally {
  for (const chore of chores) await chore();
}
