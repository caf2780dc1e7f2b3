// `tools/call` as a call of one of the engine's tools, which decides whether it runs.
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import { callTool, type Definition, type Frame, markOutside, runSession } from "../../engine/index.ts"
import { toPromise } from "../../promise/bridge.ts"
import { BoundedMap } from "../../values/bounded.ts"
import { isRepriseError } from "../../values/errors.ts"
import { canonical, digest } from "../../values/keys.ts"
import { SECOND } from "../../values/limits.ts"
import { within } from "../within.ts"
import type { Catalog, Entry } from "./catalog.ts"
import { define, isReusable, ruleFor, storedName, unfit } from "./definitions.ts"
import { mirrored, mismatch, mismatchError } from "./headers.ts"
import { type Call, type Fields, isStateless, Refusal } from "./messages.ts"
import type { Peer } from "./peer.ts"
import type { Setup } from "./setup.ts"
import { rootSpace } from "./spaces.ts"
import type { RequestOptions, Upstream } from "./upstream.ts"

/** A cancelled write may still take effect, so it stays announced until the server answers, or for this long. */
const LINGER_MS = 10 * SECOND
/** A write that took no longer than this is still announced, since its lease cannot have lapsed. */
const BRIEF_MS = SECOND / 4
/** The longest that a read waits for the marks of writes that have been answered. */
const MARK_WAIT_MS = 100
const DEFINITIONS = 10_000

/** Fields of `_meta` that name a request or its trace, and not what it asks for. `returnId` is no `turnId`. */
const perRequest =
  /^(progressToken|traceparent|tracestate|baggage|io\.modelcontextprotocol\/(clientInfo|logLevel))$|(^|[^a-z])(tool_?(use|call)|call|request|turn|trace|span|correlation)[-_.]?(id|metadata)$/i

const metaOf = ({ params }: Call) => Object.entries(params?._meta ?? {}).filter(([field]) => !perRequest.test(field))

const CONFLICT =
  "already ran under this `once` key, with other arguments, `_meta` or roots, or for a server of this name with another command, folder or environment. It was not run again. Use a new key for a new act, and a --name or --namespace for each server that has keys of its own."

export class Calls {
  private readonly setup: Setup
  private readonly upstream: Upstream
  private readonly catalog: Catalog
  private readonly peer: Peer
  private readonly definitions = new BoundedMap<string, Definition>(DEFINITIONS)
  private readonly connection = randomUUID()
  /** Writes whose marks are not stored yet, though they have been answered. None rejects. */
  readonly marking = new Set<Promise<unknown>>()

  constructor(setup: Setup, upstream: Upstream, catalog: Catalog, peer: Peer) {
    this.setup = setup
    this.upstream = upstream
    this.catalog = catalog
    this.peer = peer
  }

  /** All but the arguments that may change what a write does. The revision does not. */
  private callerOf(call: Call): string {
    const meta = Object.fromEntries(metaOf(call).filter(([field]) => !field.startsWith("io.modelcontextprotocol/")))
    return digest(canonical([this.setup.identity.id, this.peer.roots, meta], "_meta"))
  }

  private definitionOf(call: Call, name: string, entry: Entry | undefined): Definition {
    const caller = Array.isArray(ruleFor(this.setup, name).once) ? this.callerOf(call) : undefined
    const key = `${entry?.version}${caller}${name}`
    const definition = this.definitions.get(key) ?? define(this.setup, name, entry, caller)
    this.definitions.set(key, definition)
    return definition
  }

  /** For an effect that lands after its call was answered. In an outage the mark stays owed. */
  outdateAll(source: string): Promise<void> {
    const { engine, namespace, identity, repeats } = this.setup
    repeats.writes++
    return toPromise(() =>
      Effect.ignore(markOutside(engine, namespace, [rootSpace(identity)], `${identity.name}: ${source}`)),
    )
  }

  async answer(call: Call, options: RequestOptions): Promise<Fields> {
    const name = call.params?.name
    if (typeof name !== "string") return this.upstream.request(call, options)
    const entry = await this.catalog.find(name, call)
    const wanted =
      entry && isStateless(call) && (options.headers || this.upstream.isHttp)
        ? mirrored(entry.tool, call.params?.arguments)
        : {}
    const wrong = options.headers && mismatch(wanted, options.headers)
    if (wrong) throw new Refusal(mismatchError(wrong))

    const definition = this.definitionOf(call, name, entry)
    const sending = { ...options, headers: { ...wanted, ...options.headers } }
    const result = await (definition.kind === "write"
      ? this.write(call, name, definition, sending)
      : this.read(call, name, definition, sending)
    ).catch((error: unknown): Fields => {
      if (!isRepriseError(error)) throw error
      const why =
        error._tag === "IdempotencyConflict" ? `"${error.tool}" ${CONFLICT} Receipt: ${error.receipt}.` : error.message
      // As a result, so that the model is told why.
      return { content: [{ type: "text", text: `Reprise: ${error._tag}: ${why}` }], isError: true }
    })
    // A receipt may be from a client of another revision.
    return isStateless(call) && result.resultType === undefined ? { ...result, resultType: "complete" } : result
  }

  private async read(call: Call, name: string, definition: Definition, options: RequestOptions): Promise<Fields> {
    const { setup, peer } = this
    const { name: _, arguments: args = {}, _meta, ...rest } = call.params ?? {}
    const isDialogue = "inputResponses" in rest || "requestState" in rest || "task" in rest
    if (isDialogue || peer.isChanging) return this.upstream.request(call, options)

    const rule = ruleFor(setup, name)
    const isOwn = rule.perConnection ?? (peer.hasOwnState && definition.kind === "read")
    const context = [
      setup.identity.id,
      peer.context,
      Object.fromEntries(metaOf(call)),
      rest,
      options.headers,
      isOwn && peer.state,
    ]
    const [at, writes, disturbances] = [performance.now(), setup.repeats.writes, peer.disturbances]
    let live: Fields | undefined
    const run = Effect.tryPromise({
      try: async () => {
        const wasAsked = peer.isAsked
        live = await this.upstream.request(call, options)
        const text = JSON.stringify({ ...live, _meta: undefined })
        const whole = live._meta ? JSON.stringify(live) : text
        if (wasAsked || disturbances !== peer.disturbances || setup.mask(whole) !== whole) unfit.add(live)
        if (definition.ttl === 0 && rule.ttl === undefined) {
          const key = digest(canonical([name, definition.version, args, context], "arguments"))
          setup.repeats.note(storedName(name), key, isReusable(live) ? digest(text) : undefined, at, writes)
        }
        return live
      },
      catch: (error) => error,
    })
    if (definition.ttl !== 0) await this.catalog.settled()
    // A mark that landed during this read would outdate its result at once.
    if (definition.ttl !== 0 && this.marking.size > 0) await within(MARK_WAIT_MS, Promise.all(this.marking))
    try {
      return await toPromise(
        () =>
          callTool(
            undefined,
            () => setup.engine.root,
            definition,
            [args],
            context,
            () => run,
          ),
        options.signal,
      )
    } catch (error) {
      if (!isRepriseError(error)) throw error
      // A read needs nothing of the store, whatever is wrong with that.
      setup.engine.warn(error._tag, `${error.message} Reads run live.`)
      return live ?? this.upstream.request(call, options)
    }
  }

  /**
   * Never interrupted: once it is sent, only the server's answer says that it is over. Its announcement keeps the reads
   * of every proxy live until it is marked, so the answer waits for the mark only if a receipt goes with that.
   */
  private async write(call: Call, name: string, definition: Definition, options: RequestOptions): Promise<Fields> {
    const { engine, identity, account, mask, repeats } = this.setup
    const { writes, once } = ruleFor(this.setup, name)
    // The stateless revision forbids state that belongs to a connection.
    if (!writes && !isStateless(call)) this.peer.beforeUnknownWrite()
    const startedAt = performance.now()
    let live: Fields | undefined
    let answerEarly: (result: Fields) => void
    const early = new Promise<Fields>((resolve) => (answerEarly = resolve))
    const run = Effect.tryPromise({
      try: async () => {
        live = await this.upstream.request(call, { ...options, lingerMs: LINGER_MS })
        if (!definition.once && performance.now() - startedAt < BRIEF_MS) answerEarly(live)
        return definition.once ? (JSON.parse(mask(JSON.stringify(live))) as Fields) : live
      },
      catch: (error) => error,
    })
    const perform = (frame?: Frame) =>
      callTool(
        frame,
        () => engine.root,
        definition,
        [call.params?.arguments ?? {}],
        Array.isArray(once) ? account : identity.id,
        () => run,
      )
    const isInSession = definition.once === "session" && this.peer.isOneClient
    repeats.writes++
    const concluded = toPromise(() =>
      isInSession
        ? runSession(engine, undefined, { id: this.connection }, (frame) => Effect.suspend(() => perform(frame)))
        : perform(),
    )
    const result = await Promise.race([early, concluded]).finally(() => repeats.writes++)
    const marked: Promise<unknown> = Promise.allSettled([concluded]).then(() => this.marking.delete(marked))
    this.marking.add(marked)
    return live ?? result
  }
}
