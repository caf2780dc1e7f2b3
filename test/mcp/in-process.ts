// The proxy in the test's own process, put together as `reprise mcp` does it, with an engine of its own.
import { PassThrough } from "node:stream"
import { parseArgs } from "node:util"
import { onTestFinished } from "vitest"
import { listen } from "../../src/mcp/proxy/http.ts"
import { readPolicy } from "../../src/mcp/proxy/policy.ts"
import { Relay } from "../../src/mcp/proxy/relay.ts"
import { setUp } from "../../src/mcp/proxy/setup.ts"
import { linesOver } from "../../src/mcp/proxy/transports.ts"
import { coreOf, createEngine } from "../../src/promise/engine.ts"
import { toMillisOr } from "../../src/values/duration.ts"

const options = { ttl: { type: "string" }, config: { type: "string" }, port: { type: "string" } }

/** With `--port` it gives a URL, and else the two ends of the proxy's standard streams. `log` collects its notes. */
export async function inProcess(store, server, flags) {
  const { ttl, config, port } = parseArgs({ args: flags, options }).values
  const file = config === undefined ? {} : readPolicy(config)
  const log = []
  const note = (text) => void log.push(text)
  const engine = createEngine({ ...store.options, namespace: store.namespace, onWarning: note })
  const setup = setUp(coreOf(engine), server, { ...file, ttl: toMillisOr(ttl, "--ttl", file.ttl) }, note)
  const endWith = (proxy) => onTestFinished(() => proxy.close().then(() => engine.close()))
  if (port !== undefined) {
    const proxy = await listen(setup, { port: Number(port), host: "127.0.0.1", token: undefined })
    endWith(proxy)
    return { url: proxy.url, log }
  }

  const [stdin, stdout] = [new PassThrough(), new PassThrough()]
  const wire = linesOver(stdin, stdout, "client")
  const relay = new Relay(setup, { isOneClient: true, send: (message) => void wire.send(message), onClose: note })
  wire.onmessage = (message) => relay.receive(message)
  await wire.start()
  endWith(relay)
  return { stdin, stdout, log }
}
