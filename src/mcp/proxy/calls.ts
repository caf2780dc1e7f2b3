// Answers `tools/call` by calling one of the engine's tools. The engine then decides whether the server is asked.
import * as Effect from "effect/Effect"
import { callTool, type Definition, type Step } from "../../engine/index.ts"
import { toPromise } from "../../promise/bridge.ts"
import { BoundedMap } from "../../values/bounded.ts"
import { isRepriseError } from "../../values/errors.ts"
import { canonical, digest } from "../../values/keys.ts"
import { within } from "../within.ts"
import type { Catalog, Entry } from "./catalog.ts"
import { Changes } from "./changes.ts"
import { define, isReusable, keyFor, ruleFor, storedName } from "./definitions.ts"
import { mirrored, mismatch, mismatchError } from "./headers.ts"
import { type Call, type Fields, failure, isStateless, Refusal } from "./messages.ts"
import type { Peer } from "./peer.ts"
import { Polls } from "./polls.ts"
import type { Setup } from "./setup.ts"
import { FinishedTasks } from "./tasks.ts"
import type { RequestOptions, Upstream } from "./upstream.ts"
import { type Called, Writes } from "./writes.ts"

/** The longest that a read waits for the marks of writes that have been answered. */
const MARK_WAIT_MS = 100
const DEFINITIONS = 10_000

/** Fields of `_meta` that name a request or its trace, and not what it asks for. It matches `turnId`, but not `returnId`. */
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
  private readonly polls = new Polls()
  readonly writes: Writes
  readonly changes: Changes
  readonly finished = new FinishedTasks()

  constructor(setup: Setup, upstream: Upstream, catalog: Catalog, peer: Peer) {
    this.setup = setup
    this.upstream = upstream
    this.catalog = catalog
    this.peer = peer
    this.writes = new Writes(setup, upstream, peer)
    this.changes = new Changes(setup)
  }

  /** A digest of everything besides the arguments that may change what a write does. The protocol's revision is left out. */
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
    const { result, isLive } = await (definition.kind === "write"
      ? this.writes.answer(call, { name, entry, definition }, sending)
      : this.read(call, { name, entry, definition }, sending).then((result) => ({ result, isLive: true }))
    ).catch((error: unknown) => {
      if (!isRepriseError(error)) throw error
      const why =
        error._tag === "IdempotencyConflict" ? `"${error.tool}" ${CONFLICT} Receipt: ${error.receipt}.` : error.message
      return { result: failure(`${error._tag}: ${why}`), isLive: false }
    })
    if (!isLive && call.params?.task && !isStateless(call)) return this.finished.handleFor(result)
    // A receipt may be from a client of another revision.
    return isStateless(call) && result.resultType === undefined ? { ...result, resultType: "complete" } : result
  }

  private async read(call: Call, { name, entry, definition }: Called, options: RequestOptions): Promise<Fields> {
    const { setup, peer } = this
    const { name: _, arguments: args = {}, _meta, ...rest } = call.params ?? {}
    const isDialogue = "inputResponses" in rest || "requestState" in rest || "task" in rest
    if (isDialogue || peer.isChanging || this.changes.isUnmarked) return this.upstream.request(call, options)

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
    const [at, writes, contextChanges] = [performance.now(), setup.repeats.writes, peer.contextChanges]
    let live: Fields | undefined
    const run = Effect.tryPromise({
      try: async () => {
        const wasAsked = peer.isAsked
        live = await this.upstream.request(call, options)
        const text = JSON.stringify({ ...live, _meta: undefined })
        const whole = live._meta ? JSON.stringify(live) : text
        if (wasAsked || contextChanges !== peer.contextChanges || setup.mask(whole) !== whole)
          setup.unreusable.add(live)
        if (definition.ttl === 0 && rule.ttl === undefined) {
          const key = digest(canonical([name, definition.version, args, context], "arguments"))
          setup.repeats.note(storedName(name), key, isReusable(setup, live) ? digest(text) : undefined, at, writes)
        }
        return live
      },
      catch: (error) => error,
    })
    if (definition.ttl !== 0) await this.catalog.settled()
    // A mark that landed during this read would outdate its result at once.
    if (definition.ttl !== 0 && this.writes.marking.size > 0)
      await within(MARK_WAIT_MS, Promise.all(this.writes.marking))
    // Polling ends under the server-wide ttl, which is only a default. A tool's own ttl was chosen for it, and always holds.
    const mayBePolled =
      definition.kind === "read" && definition.ttl !== 0 && setup.policy.tools?.get(name)?.ttl === undefined
    const polled = mayBePolled ? digest(canonical([name, keyFor(rule, entry, args), context], "arguments")) : undefined
    const { root, clock } = setup.engine
    const frame =
      polled && this.polls.isDue(polled, clock.now()) ? { ...root, mode: "refresh" as const, isPoll: true } : root
    let step: Step | undefined
    try {
      const result = await toPromise<Fields>(
        () =>
          callTool(
            undefined,
            () => frame,
            definition,
            [args],
            context,
            () => run,
            (begun) => (step = begun),
          ),
        options.signal,
      )
      if (polled && step) this.polls.note(polled, step)
      return result
    } catch (error) {
      if (!isRepriseError(error)) throw error
      // A read can go to the server whatever is wrong with the store.
      setup.engine.warn(error._tag, `${error.message} Reads run live.`)
      return live ?? this.upstream.request(call, options)
    }
  }
}
