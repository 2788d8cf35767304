// Plays CRDT batches to scenes built on the official SDK, and prints what their callbacks saw.
//
// Argument: a JSON file with a list of scene lives, each a list of batches in hex, one for a tick.
// Output: the same lists, with {events, players, reply} for each tick.
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import { compileFunction } from 'node:vm'

const require = createRequire(resolve('package.json'))
const { buildSync } = require('esbuild')

// As a real scene is: bundled, then evaluated on its own, with an engine of its own.
const source = `
  export { engine, PlayerIdentityData } from '@dcl/ecs'
  export { onEnterScene, onLeaveScene } from '@dcl/sdk/players'
`
const bundle = buildSync({
  stdin: { contents: source, resolveDir: process.cwd() },
  bundle: true,
  format: 'cjs',
  write: false
})
const evaluate = compileFunction(bundle.outputFiles[0].text, ['module'])

async function live(batches) {
  const scene = {}
  evaluate(scene)
  const { engine, PlayerIdentityData, onEnterScene, onLeaveScene } = scene.exports

  let seen
  onEnterScene(({ userId }) => seen.events.push(`enter ${userId}`))
  onLeaveScene((userId) => seen.events.push(`leave ${userId}`))
  const link = {
    type: 'renderer',
    filter: () => true,
    async send(bytes) {
      seen.reply += bytes.length
    }
  }
  engine.addTransport(link)

  const ticks = []
  for (const batch of batches) {
    seen = { events: [], players: [], reply: 0 }
    link.onmessage(Uint8Array.from(Buffer.from(batch, 'hex')))
    await engine.update(0.05)
    for (const [, identity] of engine.getEntitiesWith(PlayerIdentityData)) {
      seen.players.push(identity.address)
    }
    ticks.push(seen)
  }
  return ticks
}

const lives = []
for (const batches of JSON.parse(readFileSync(process.argv[2], 'utf8'))) {
  lives.push(await live(batches))
}
process.stdout.write(JSON.stringify(lives))
