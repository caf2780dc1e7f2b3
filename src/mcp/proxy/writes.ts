// A connection's calls of write tools.
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import { callTool, type Definition, type Frame, runSession } from "../../engine/index.ts"
import { toPromise } from "../../promise/bridge.ts"
import { canonical, digest } from "../../values/keys.ts"
import { SECOND } from "../../values/limits.ts"
import { toSpaces } from "../../values/spaces.ts"
import type { Entry } from "./catalog.ts"
import { keyFor, ruleFor } from "./definitions.ts"
import { type Call, type Fields, failure, isStateless } from "./messages.ts"
import { Overwritten } from "./overwritten.ts"
import type { Peer } from "./peer.ts"
import type { Setup } from "./setup.ts"
import { spacesOf } from "./spaces.ts"
import { FollowedTasks, taskIn } from "./tasks.ts"
import type { RequestOptions, Upstream } from "./upstream.ts"

/** A cancelled write may still take effect, so it stays announced until the server answers, or for this long. */
const LINGER_MS = 10 * SECOND
/** A write that took no longer than this is still announced, since its lease cannot have lapsed. */
const BRIEF_MS = SECOND / 4

const OVERWRITTEN =
  "already ran with these arguments in this connection, and a later write may have undone it. It was not run again. If a repeat is a new act, as for an edit, remove `once` from the tool's policy."
const RESULT_LOST = "already ran under this `once` key, as a task whose result was not kept. It was not run again."

/** A tool as this connection knows it. */
export interface Called {
  readonly name: string
  readonly entry: Entry | undefined
  readonly definition: Definition
}

export class Writes {
  private readonly setup: Setup
  private readonly upstream: Upstream
  private readonly peer: Peer
  private readonly connection = randomUUID()
  private readonly overwritten = new Overwritten()
  readonly tasks: FollowedTasks
  /** Writes whose marks are not stored yet, though they have been answered. None rejects. */
  readonly marking = new Set<Promise<unknown>>()

  constructor(setup: Setup, upstream: Upstream, peer: Peer) {
    this.setup = setup
    this.upstream = upstream
    this.peer = peer
    this.tasks = new FollowedTasks(upstream)
  }

  /**
   * A write is never interrupted, because once it is sent, only the server's answer says that it is over. Its announcement
   * keeps the reads of every proxy live until its mark is stored. So a quick write without a receipt is answered before that.
   * A task's handle is passed on at once, and the write lasts until that task has ended.
   */
  async answer(call: Call, tool: Called, options: RequestOptions): Promise<{ result: Fields; isLive: boolean }> {
    const { engine, identity, account, mask, repeats } = this.setup
    const { name, entry, definition } = tool
    const rule = ruleFor(this.setup, name)
    const args = call.params?.arguments ?? {}
    const spaces = (use: "reads" | "writes") => toSpaces(spacesOf(identity, rule.writes, args, use), "writes")
    const isInSession = rule.once === "session" && this.peer.isOneClient
    const act = isInSession ? digest(canonical([name, keyFor(rule, entry, args)], "arguments")) : undefined
    // The stateless revision forbids state that belongs to a connection.
    if (!rule.writes && !isStateless(call)) this.peer.beforeUnknownWrite()

    const startedAt = performance.now()
    let live: Fields | undefined
    let answerEarly: (result: Fields) => void
    const early = new Promise<Fields>((resolve) => (answerEarly = resolve))
    const send = async (): Promise<Fields> => {
      this.overwritten.noteWrite(spaces("writes"))
      if (act) this.overwritten.watch(act, spaces("reads"))
      live = await this.upstream.request(call, { ...options, lingerMs: LINGER_MS })
      const task = taskIn(live)
      if (task || (!definition.once && performance.now() - startedAt < BRIEF_MS)) answerEarly(live)
      const result = task ? await this.tasks.resultOf(call, task, concluded) : live
      return definition.once ? (JSON.parse(mask(JSON.stringify(result))) as Fields) : result
    }
    const perform = (frame?: Frame) =>
      callTool(
        frame,
        () => engine.root,
        definition,
        [args],
        Array.isArray(rule.once) ? account : identity.id,
        () => Effect.tryPromise({ try: send, catch: (error) => error }),
      )
    repeats.writes++
    const concluded: Promise<Fields> = toPromise<Fields>(() =>
      isInSession
        ? runSession(engine, undefined, { id: this.connection }, (frame) => Effect.suspend(() => perform(frame)))
        : perform(),
    ).finally(() => repeats.writes++)
    const receipt = await Promise.race([early, concluded])
    if (!live) return { result: this.checked(name, act, receipt), isLive: false }
    if (!taskIn(live)) {
      const marked: Promise<unknown> = Promise.allSettled([concluded]).then(() => this.marking.delete(marked))
      this.marking.add(marked)
    }
    return { result: live, isLive: true }
  }

  /** The receipt, unless it would mislead. One that release 0.1.0 stored may hold a handle, which has long expired. */
  private checked(name: string, act: string | undefined, receipt: Fields): Fields {
    if (act && this.overwritten.has(act)) return failure(`"${name}" ${OVERWRITTEN}`)
    return taskIn(receipt) ? failure(`"${name}" ${RESULT_LOST}`) : receipt
  }
}
