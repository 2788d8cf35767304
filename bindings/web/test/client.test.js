// The package in Chromium, against the `pulse` program.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { launch, newTab, site as serveSite } from "./support/browser.js";
import { join, watch } from "./support/player.js";
import { liveKit, pulse, serve } from "./support/programs.js";

const [browser, site] = [await launch({ after }), await serveSite({ after })];

/** @type {(native: ReturnType<typeof pulse>, address: string) => Promise<{ position: number[], rooms: string }>} */
async function lastSight(native, address) {
  await native.stop();
  return native
    .printed()
    .at(-1)
    .peers.find((/** @type {{ address: string }} */ it) => it.address === address);
}

test("a browser and a native client see each other's movement, emotes and chat", async (t) => {
  const { url: realm } = await serve(t);
  const ada = await join(t, browser, { site, realm, name: "Ada" });
  await Promise.all([ada.onPulse(), ada.inRooms()]);
  const native = pulse(t, `join ${realm} --name Bob --scene plaza --emote dance`);

  const { address: bob } = await ada.hears('"id":"dance"');
  await native.prints({ event: "profile", name: "Ada" });
  await native.prints({ event: "scene_enter", address: ada.address });
  await ada.hears('"sceneEntered"');
  assert.deepEqual(await ada.page.evaluate(() => client.scenePlayers("plaza")), [bob]);
  assert.equal(await ada.page.evaluate((bob) => client.peerProfile(bob)?.name, bob), "Bob");
  assert.ok(await ada.page.evaluate(() => client.pollSceneBatch("plaza")?.length));

  native.child.stdin.write("hello <b>browser</b>\n");
  assert.equal((await ada.hears("hello <b>browser</b>")).address, bob);
  await ada.page.evaluate(() => {
    client.sendChat("héllo 👋");
    client.playEmote({ id: "wave" });
  });
  await native.prints({ event: "chat", address: ada.address, text: "héllo 👋" });
  await native.prints({ event: "emote", address: ada.address, emote: "wave" });

  // From here on only datagrams can carry movement.
  await ada.page.evaluate(() => {
    client.switch({ livekit: false });
    client.stopEmote();
  });
  await native.prints({ event: "emote_stopped", address: ada.address });
  await ada.page.evaluate(() => client.setState({ position: [6, 0, 5], yaw: 90 }));
  pulse(t, `swarm --realm ${realm} --bots 1`);
  await ada.until("a native bot's deltas", () => client.snapshot().pulse_counters.deltas > 10);
  await ada.until("it to be drawn walking", () =>
    client.poses().data.some((it, at) => at % 18 === 17 && it > 0),
  );
  const { position, rooms } = await lastSight(native, ada.address);
  assert.deepEqual([position.map(Math.round), rooms], [[6, 0, 5], "PULSE*"]);
});

test("after the relay restarts with a new certificate, the players meet again", async (t) => {
  const server = await serve(t);
  const ada = await join(t, browser, { site, realm: server.url, name: "Ada" });
  const bob = await join(t, browser, { site, realm: server.url, name: "Bob" });
  await ada.draws(bob.address, [4, 0, 4], "pulse");

  await server.stop();
  assert.match((await ada.hears('"pulseLost"')).reason, /the server is stopping \(code 1\)/);
  await bob.page.evaluate(() => client.setState({ position: [9, 1, 2] }));
  await server.again();
  await ada.draws(bob.address, [9, 1, 2], "pulse");
  await Promise.all([ada.inRooms(), bob.inRooms()]);
});

test("a hidden tab stays connected, seen and listening", async (t) => {
  const { url: realm } = await serve(t, "--client-timeout 3");
  const bob = await join(t, browser, { site, realm, name: "Bob", options: { pulse: false } });
  const own = await launch(t);
  const ada = await join(t, own, { site, realm, name: "Ada" });
  await Promise.all([ada.onPulse(), ada.inRooms(), bob.draws(ada.address, [4, 0, 4], "rooms")]);
  await ada.page.evaluate(() => {
    let [ticks, turns] = [0, 0];
    const dateNow = Date.now;
    // Each turn reads the calendar once.
    Date.now = () => {
      if (document.hidden) turns++;
      return dateNow();
    };
    setInterval(() => document.hidden && ticks++, 100);
    client.onEvent(({ type }) => {
      if (type !== "chat") return;
      const troubles = events.map((it) => it.type).filter((it) => /Lost|Left|Failed/.test(it));
      const pulse = client.snapshot().pulse_state;
      client.sendChat(JSON.stringify({ isHidden: document.hidden, pulse, troubles, ticks, turns }));
    });
  });
  // Playwright keeps every page visible while it is attached.
  await (await own.newPage()).bringToFront();
  await own.browser()?.close();
  await sleep(12_000);

  await bob.page.evaluate(() => client.sendChat("still there?"));
  const { ticks, turns, ...state } = JSON.parse((await bob.hears("isHidden")).chat.text);
  t.diagnostic(`while hidden, the page's 100 ms timer ran ${ticks} times, the client ${turns}`);
  assert.deepEqual(state, { isHidden: true, pulse: "established", troubles: [] });
  assert.ok(turns > 4 * ticks, "the page was not throttled, or the client was too");
  // Rooms forget a position that is not repeated for 5 s.
  assert.ok(await bob.page.evaluate(() => events.every((it) => !/Lost|Left/.test(it.type))));
});

test("without WebTransport, rooms carry the avatars", async (t) => {
  const { url: realm } = await serve(t);
  const before = "delete globalThis.WebTransport";
  const ada = await join(t, browser, { site, realm, name: "Ada", before });
  const bob = await join(t, browser, { site, realm, name: "Bob" });
  await ada.hears("this browser has no WebTransport");
  await Promise.all(
    [ada, bob].map((it) => it.page.evaluate(() => client.setState({ position: [7, 0, 3] }))),
  );
  await ada.draws(bob.address, [7, 0, 3], "rooms");
  await bob.draws(ada.address, [7, 0, 3], "rooms");
});

test("a wallet signs through a promise, and its second sign-in ends the first", async (t) => {
  const { url: realm } = await serve(t);
  const page = await newTab(t, browser);
  await page.goto(site);
  const stored = await page.evaluate(async (realm) => {
    const { GameClient, Identity } = await import("pulse-web");
    // Any key serves as the wallet: here, the one that a guest delegates to.
    const guest = await Identity.guest();
    const address = `${guest.sign("")[1]?.payload.match(/0x\w+/)}`;
    const signMessage = async (/** @type {string} */ text) => `${guest.sign(text)[2]?.signature}`;
    const identity = await Identity.delegate({ address, signMessage });

    globalThis.client = await GameClient.create();
    let refusals = 1;
    client.signInExternal(identity.address, async (payload) => {
      await new Promise((resolve) => setTimeout(resolve, 20));
      if (payload.startsWith("connect:") && refusals-- > 0) throw new Error("the wallet is locked");
      return identity.sign(payload);
    });
    client.join(realm);
    client.setState({ position: [4, 0, 4] });
    return identity.toJson();
  }, realm);
  // Nobody has read an event so far.
  const first = watch(page);
  await first.onPulse();
  await first.until("an island", () => client.snapshot().island_room_state === "connected");
  await page.evaluate(() => {
    globalThis.events = [];
    client.onEvent((event) => events.push(event));
  });
  assert.match((await first.hears('"signerFailed"')).reason, /the wallet is locked/);

  await page.evaluate(
    async ({ realm, stored }) => {
      const { GameClient, Identity } = await import("pulse-web");
      const second = await GameClient.connect(realm, await Identity.fromJson(stored), {
        livekit: false,
      });
      second.setState({ position: [4, 0, 4] });
      Object.assign(globalThis, { second });
    },
    { realm, stored },
  );
  assert.equal((await first.hears('"sessionEnded"')).end.kind, "signedInElsewhere");
});

test("a refusal's code reaches the page, and browsers share ENet's limits", async (t) => {
  const server = await serve(t, "--max-clients 1");
  await pulse(t, `join ${server.url}`).prints({ event: "pulse_state", state: "established" });
  const ada = await join(t, browser, { site, realm: server.url, name: "Ada" });
  await ada.hears("the server is full (code 6)");
});

test("a server that is named by hand needs its certificate's hash", async (t) => {
  const { url: realm, webtransport, printed } = await serve(t);
  const pulseServer = `${webtransport}another-path`;
  const ada = await join(t, browser, { site, realm, name: "Ada", options: { pulseServer } });
  await ada.hears('"pulseLost"');
  const certificateHashes = printed().find((line) => line.webtransport).certificate_hashes;
  const options = { pulseServer, certificateHashes };
  await (await join(t, browser, { site, realm, name: "Bob", options })).onPulse();
  assert.notEqual(await ada.page.evaluate(() => client.snapshot().pulse_state), "established");
});

test("scene messages, raw packets and the block list work; mistakes throw", async (t) => {
  const { url: realm } = await serve(t);
  const ada = await join(t, browser, { site, realm, name: "Ada" });
  const bob = await join(t, browser, { site, realm, name: "Bob" });
  await Promise.all([ada.inRooms(), bob.inRooms(), ada.hears('"sceneEntered"')]);
  await ada.page.evaluate(() => client.setPacketFilter("unhandled"));
  await bob.page.evaluate(() => {
    client.sendSceneMessage("plaza", "binary", Uint8Array.of(7, 8));
    client.sendPacket(Uint8Array.of(0xf8, 0x07, 9), { through: ["scene"] });
  });
  const message = await ada.hears('"sceneMessage"');
  assert.deepEqual(
    [message.sender, message.kind, message.bytes],
    [bob.address, "binary", { 0: 7, 1: 8 }],
  );
  assert.deepEqual((await ada.hears('"packet"')).bytes, { 0: 0xf8, 1: 0x07, 2: 9 });

  const blocked = await ada.page.evaluate((bob) => {
    client.setBlocked([bob]);
    return [client.poses().addresses, client.peers(), client.isSilenced(bob)];
  }, bob.address);
  assert.deepEqual(blocked, [[], [], true]);

  for (const [call, cause] of /** @type {const} */ ([
    ["client.setState({ position: [NaN, 0, 0] })", /finite/],
    ["client.peer('bob')", /not a wallet address/],
    ["client.switch({ plus: true })", /"plus" is not one of pulse/],
    ["client.sendChat('x'.repeat(5000))", /4096/],
    ["client.close(), client.poll()", /the client is closed/],
  ])) {
    await assert.rejects(ada.page.evaluate(call), cause);
  }
  await bob.hears('"peerLeft"');
});

test("LiveKit rooms carry avatars, chat, private chat and voice", async (t) => {
  const { url: realm } = await serve(t, await liveKit(t));
  const options = { pulse: false };
  const ada = await join(t, browser, { site, realm, name: "Ada", options });
  const bob = await join(t, browser, { site, realm, name: "Bob", options });
  const native = pulse(t, `join ${realm} --name Cy`);
  await ada.draws(bob.address, [4, 0, 4], "rooms");
  await native.prints({ event: "profile", name: "Ada" });
  native.child.stdin.write("from native\n");
  await ada.hears("from native");
  await ada.page.evaluate(() => client.sendChat("from the browser"));
  await native.prints({ event: "chat", text: "from the browser" });

  await Promise.all([ada, bob].map((it) => it.page.evaluate(() => client.setPrivateChat(true))));
  await ada.until("Bob in the chat room", () =>
    client.peers().some((it) => client.chatPrivacy(it.address)),
  );
  await ada.page.evaluate((bob) => client.sendChannelChat({ private: bob }, "psst"), bob.address);
  assert.deepEqual((await bob.hears("psst")).channel, { private: ada.address });

  await ada.page.evaluate(() => {
    const context = new AudioContext();
    const [tone, track] = [new OscillatorNode(context), context.createMediaStreamDestination()];
    tone.connect(track);
    tone.start();
    client.voice.microphone(track.stream.getAudioTracks()[0]);
  });
  await bob.page.evaluate(() => {
    const context = new AudioContext();
    const ear = new AnalyserNode(context);
    client.voice.mixer(context).connect(ear).connect(context.destination);
    const spectrum = new Float32Array(ear.frequencyBinCount);
    const hearsTone = () => {
      ear.getFloatFrequencyData(spectrum);
      return Number(spectrum[Math.round((440 * ear.fftSize) / context.sampleRate)]) > -40;
    };
    Object.assign(globalThis, { hearsTone });
  });
  /** @type {(isHeard: boolean) => Promise<unknown>} */
  const tone = (isHeard) => bob.until(`the tone to be ${isHeard}`, `hearsTone() === ${isHeard}`);
  await tone(true);
  assert.deepEqual(await bob.page.evaluate(() => client.voice.speakers()), [ada.address]);
  for (const isMuted of [true, false]) {
    await ada.page.evaluate((isMuted) => client.voice.setMuted(isMuted), isMuted);
    await tone(!isMuted);
  }
  await ada.page.evaluate(() => client.teleport({ position: [34, 0, 4] }));
  await bob.until("Ada to be out of range", () => client.voice.speakers().length === 0);
  await ada.page.evaluate(() => client.teleport({ position: [5, 0, 4] }));
  await tone(true);
  await bob.page.evaluate((ada) => client.setMuted([ada]), ada.address);
  await tone(false);
});

test("a frame makes no more garbage with 1,000 moving peers than with 12", async (t) => {
  const page = await newTab(t, browser);
  await page.goto(site);
  const garbage = [];
  for (const peers of [12, 1000]) {
    /** @type {Awaited<ReturnType<typeof import("./support/crowd.js").play>>} */
    const run = await page.evaluate(
      `import("/test/support/crowd.js").then((it) => it.play(${peers}, "heapBytes"))`,
    );
    assert.deepEqual([run.deltas, run.gaps, run.walking], [100 * peers, 0, peers]);
    garbage.push(run.frames.sort((a, b) => a - b)[run.frames.length / 2]);
  }
  t.diagnostic(`bytes of garbage in the median frame: ${garbage.join(" and ")}`);
  assert.ok(Number(garbage[0]) > 0, "the browser does not measure its heap");
  assert.ok(Number(garbage[1]) < Number(garbage[0]) + 200);
});
