// A proxy from its start to its end. Nothing here waits for the store, so a client's start-up timeout never depends on it.
import { SECOND } from "../../values/limits.ts"
import { within } from "../within.ts"
import type { HttpOptions } from "./http.ts"
import type { Message } from "./messages.ts"
import { Relay } from "./relay.ts"
import type { Setup } from "./setup.ts"
import { linesOver } from "./transports.ts"

/** How long requests that were piped in may take after the input has ended. A client that waits less sends SIGTERM. */
const DRAIN_MS = 10 * SECOND

const signalled = () =>
  new Promise<undefined>((resolve) => {
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => resolve(undefined))
  })

/** Rejects if the server ends before the client does. */
export async function overStdio(setup: Setup): Promise<void> {
  const wire = linesOver(process.stdin, process.stdout, "client")
  let finish: (failure?: string) => void = () => {}
  const finished = new Promise<string | undefined>((resolve) => (finish = resolve))
  const send = (message: Message) => void wire.send(message).catch(() => {})
  const relay = new Relay(setup, { isOneClient: true, send, onClose: finish })
  wire.onmessage = (message) => relay.receive(message)
  wire.onerror = ({ message }) => setup.log(`warning: the client sent a line that was refused. ${message}`)
  wire.onclose = () => finish("the client's message was too long")
  process.stdout.once("error", () => finish())
  process.stdin.once("end", () => setImmediate(() => void within(DRAIN_MS, relay.drain()).then(() => finish())))
  await wire.start()
  const failure = await Promise.race([finished, signalled()])
  await relay.close()
  if (failure !== undefined) throw new Error(`The connection to ${setup.identity.name} ended: ${failure}.`)
}

export async function overHttp(setup: Setup, options: HttpOptions): Promise<void> {
  const stopped = signalled()
  const server = await (await import("./http.ts")).listen(setup, options)
  setup.log(`listening on ${server.url}`)
  await stopped
  await server.close()
}
