// A player in a tab. The functions that are passed to a page run there, where `client` and `events`
// are globals.

import { newTab } from "./browser.js";
import { eventually } from "./programs.js";

/** @import { TestContext } from "node:test" */
/** @import { BrowserContext, Page } from "playwright-core" */
/** @import { ClientOptions } from "pulse-web" */

/**
 * A guest who stands in the scene `plaza`, on parcel 0,0. The page has no frames and no timers.
 * @param {TestContext} t
 * @param {BrowserContext} browser
 * @param {{ site: string, realm: string, name: string, options?: ClientOptions, before?: string }} as
 */
export async function join(t, browser, { site, realm, name, options = {}, before = "" }) {
  const page = await newTab(t, browser);
  await page.goto(site);
  await page.evaluate(before);
  const address = await page.evaluate(
    async ({ realm, name, options }) => {
      const { GameClient } = await import("pulse-web");
      globalThis.client = await GameClient.guest(realm, name, options);
      globalThis.events = [];
      client.onEvent((event) => events.push(event));
      client.startScene("plaza", { base: [0, 0], parcels: [[0, 0]] });
      client.setState({ position: [4, 0, 4] });
      return `${client.address}`;
    },
    { realm, name, options },
  );
  return { page, address, ...watch(page) };
}

/** @param {Page} page */
export function watch(page) {
  /** @type {(what: string, holds: string | (() => unknown)) => Promise<unknown>} */
  const until = (what, holds) => eventually(what, () => page.evaluate(holds));
  return {
    until,
    inRooms: () =>
      until("both rooms", () => {
        const { island_room_state, scene_room_state } = client.snapshot();
        return island_room_state === "connected" && scene_room_state === "connected";
      }),
    onPulse: () => until("Pulse", () => client.snapshot().pulse_state === "established"),
    /** @param {string} text The JSON of an event that is to come holds this. */
    hears: (text) =>
      eventually(`an event with ${text}`, async () => {
        const all = await page.evaluate(() => events.map((event) => JSON.stringify(event)));
        const found = all.find((event) => event.includes(text));
        return found && JSON.parse(found);
      }),
    /** @type {(address: string, spot: number[], source: "pulse" | "rooms") => Promise<unknown>} */
    draws: (address, spot, source) =>
      eventually(`${address} to be drawn at ${spot} from ${source}`, () =>
        page.evaluate(
          async ({ address, spot, source }) => {
            const { Field, Flag, STRIDE } = await import("pulse-web");
            const { addresses, data } = client.poses(client.poll());
            const index = addresses.indexOf(address);
            const row = data.subarray(index * STRIDE);
            const wanted = Flag.Visible | (source === "pulse" ? Flag.OnPulse : 0);
            const flags = (row[Field.Flags] ?? 0) & (Flag.Visible | Flag.OnPulse);
            const isThere = spot.every((at, axis) => Math.abs(at - (row[axis] ?? 0)) < 0.2);
            return index >= 0 && flags === wanted && isThere;
          },
          { address, spot, source },
        ),
      ),
  };
}
