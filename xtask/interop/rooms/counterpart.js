// Decentraland's ws-room server and signature verifiers behind one loopback port.
//
// It speaks JSON Lines and prints `{port}` first. A line in, `{payload, chain}`, is answered with
// the verdict of @dcl/crypto. An HTTP request is a signed login: the verdicts of both middlewares
// are printed, and if both accept it, it is sent on to the ws-room. It ends when its input ends.

const http = require('node:http')
const readline = require('node:readline')
const { Authenticator } = require('@dcl/crypto')
const newer = require('@dcl/crypto-middleware')
const older = require('@dcl/platform-crypto-middleware')
const miniRooms = require('@dcl/mini-comms/dist/adapters/rooms')
const miniProtocol = require('@dcl/mini-comms/dist/logic/handle-linear-protocol')
const ws = require('ws')

const say = (line) => console.log(JSON.stringify(line))
const ignore = () => {}

// Only contract wallets make a verifier ask a server, and no test may do that.
const offline = { fetcher: { fetch: () => Promise.reject(new Error('offline')) } }

async function verdict(middleware, request) {
  const path = request.url.split('?')[0]
  try {
    const { auth, authMetadata } = await middleware.verify(request.method, path, request.headers, offline)
    return { wallet: auth, metadata: authMetadata }
  } catch (error) {
    return { refused: error.message }
  }
}

async function signedLogin(request, response) {
  const verdicts = { older: await verdict(older, request), newer: await verdict(newer, request) }
  say(verdicts)
  response.statusCode = verdicts.older.wallet && verdicts.newer.wallet ? 200 : 401
  const fixedAdapter = `ws-room:ws://${request.headers.host}/room`
  response.end(JSON.stringify(response.statusCode === 200 ? { fixedAdapter } : {}))
}

async function main() {
  const logger = { debug: ignore, info: ignore, log: ignore, warn: ignore, error: ignore }
  const components = {
    logs: { getLogger: () => logger },
    metrics: { observe: ignore, increment: ignore, decrement: ignore },
    config: { getNumber: async () => 0 },
  }
  components.rooms = await miniRooms.createRoomsComponent(components)

  const server = http.createServer(signedLogin)
  new ws.WebSocketServer({ server }).on('connection', async (socket, request) => {
    try {
      await miniProtocol.handleSocketLinearProtocol(components, socket, request.url)
    } catch {
      socket.close()
    }
  })
  server.listen(0, '127.0.0.1', () => say({ port: server.address().port }))

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { payload, chain } = JSON.parse(line)
    const { ok, message } = await Authenticator.validateSignature(payload, chain, null)
    say(ok ? { wallet: Authenticator.ownerAddress(chain).toLowerCase() } : { refused: message })
  }
  process.exit(0)
}

main()
