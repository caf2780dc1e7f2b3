// `reprise serve`: it listens, prints its address, and shuts down cleanly on a signal.
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { parseToken } from "../../http/access.ts"
import { startServer } from "../../http/server.ts"
import { coreOf } from "../../promise/engine.ts"
import { InvalidInput } from "../../values/errors.ts"
import { SECOND } from "../../values/limits.ts"
import type { StoreFlags } from "../options.ts"
import { note, print, report } from "../output.ts"
import { firstSignal } from "../signals.ts"
import { withEngine, withExistingStore } from "../store.ts"

export interface ServeFlags extends StoreFlags {
  readonly port: number
  readonly host: string
  readonly token?: string[]
  readonly readOnly?: boolean
  readonly allowHost?: string[]
  readonly scorerUrl?: string
}

/** Under the 30 seconds that Kubernetes waits before it kills. */
const GRACE_MS = 20 * SECOND
const MIN_EXPOSED_SECRET = 16

/** A space after a comma belongs to the same token. The second word of a namespace must not become a token. */
function splitTokens(list: string): string[] | null {
  const joined = list.replace(/\s*([,=])[ \t]*(?=read|namespace)/gi, "$1")
  for (const [, word = ""] of joined.matchAll(/,namespace=[^\s,]+[ \t]+(?=(\S+))/gi))
    if (!/,namespace=/i.test(word) && word.replace(/,.*/, "").length < MIN_EXPOSED_SECRET)
      throw new InvalidInput(
        "REPRISE_TOKEN",
        "has a short word after a namespace. If it is part of the name, use --token. If it is a token, put it first.",
      )
  return joined.match(/\S+/g)
}

export async function serve(flags: ServeFlags): Promise<void> {
  const { host, port, namespace, scorerUrl } = flags
  if (host.trim() === "") throw new InvalidInput("--host", "is empty. Give an address, such as 127.0.0.1.")
  const given = flags.token ?? splitTokens(process.env.REPRISE_TOKEN ?? "")
  const generated = randomBytes(24).toString("base64url")
  const limits = { namespace, isReadOnly: flags.readOnly === true }
  const tokens = (given ?? [generated]).map((spec) => parseToken(spec, limits))
  if (!/^(localhost|127(\.\d+){3}|::1)$/.test(host) && tokens.some(({ secret }) => secret.length < MIN_EXPOSED_SECRET))
    throw new InvalidInput("A token", `needs ${MIN_EXPOSED_SECRET} characters or more when other machines can try it.`)
  const scorer = scorerUrl ? (await import("../../compress/index.ts")).hhemScorer({ url: scorerUrl }) : undefined

  // A server that may only read must not make or migrate a store.
  const withStore = tokens.every(({ isReadOnly }) => isReadOnly) ? withExistingStore : withEngine
  await withStore(flags, async (engine) => {
    // If the store cannot be opened, the command fails now and not on the first request.
    await engine.lookup("serve")
    const options = { host, port, tokens, scorer, allowedHosts: [host, ...(flags.allowHost ?? [])], onDefect: report }
    const server = await startServer(coreOf(engine), options).catch((error: NodeJS.ErrnoException) => {
      throw error.code === "EADDRINUSE"
        ? new InvalidInput(`Port ${port}`, "is in use. Pick another with --port.")
        : error
    })
    const stopped = once(firstSignal(), "abort")
    print(`Reprise is listening on ${server.url}${given ? "" : `\nToken: ${generated}`}`)
    await stopped
    note("Finishing open tasks. A second signal stops at once.")
    await server.close(GRACE_MS)
  })
}
