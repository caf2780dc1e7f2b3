// One client's conversation with one server. It works on messages, not methods, so that whatever it does not know, of
// any revision, passes through as it is.
import { SECOND } from "../../values/limits.ts"
import { messageOf } from "../../values/thrown.ts"
import { within } from "../within.ts"
import { Calls } from "./calls.ts"
import { Catalog } from "./catalog.ts"
import { CANCELLED, type Call, type Fields, type Id, isCall, type Message, Refusal, refusal } from "./messages.ts"
import { Peer } from "./peer.ts"
import type { Setup } from "./setup.ts"
import { hasEnded } from "./tasks.ts"
import { type RequestOptions, Upstream } from "./upstream.ts"

export interface Downstream {
  readonly isOneClient: boolean
  readonly send: (message: Message) => void
  /** The server is gone, and every request has had its answer. */
  readonly onClose: (why: string) => void
}

/** The server says that its data has changed. */
const announcements = new Set(["notifications/resources/updated", "notifications/resources/list_changed"])
/** How long a notification of a change may wait for its mark. Until that is stored, another proxy could serve the old data. */
const MARK_WAIT_MS = SECOND

export class Relay {
  private readonly downstream: Downstream
  private readonly upstream: Upstream
  private readonly catalog: Catalog
  private readonly peer: Peer
  private readonly calls: Calls
  private readonly open = new Map<Id, { method: string; controller: AbortController; answered: Promise<unknown> }>()
  private readonly working = new Set<Promise<unknown>>()

  constructor(setup: Setup, downstream: Downstream) {
    this.downstream = downstream
    this.upstream = new Upstream(setup.server, {
      onMessage: (message) => this.fromServer(message),
      onLate: () => this.track(this.calls.changes.outdateAll("a cancelled write")),
      onRenewed: () => {
        this.peer.renew()
        this.catalog.forget()
        this.track(this.calls.changes.outdateAll("a new session"))
      },
      onClose: (why) => void this.idle().then(() => downstream.onClose(why)),
      log: setup.log,
    })
    this.peer = new Peer(downstream.isOneClient)
    this.catalog = new Catalog(setup, this.upstream)
    this.calls = new Calls(setup, this.upstream, this.catalog, this.peer)
  }

  private track(work: Promise<unknown>): void {
    this.working.add(work)
    void work.finally(() => this.working.delete(work))
  }

  /** Every request so far has been answered, and its marks are stored. */
  private async idle(): Promise<void> {
    while (this.working.size > 0) await Promise.all(this.working)
    await Promise.all([...this.calls.writes.marking, this.calls.writes.tasks.concludeAll()])
  }

  private fromServer(message: Message): void {
    if (this.catalog.hear(message)) return
    this.peer.fromServer(message)
    const { method = "", params } = message
    const send = () => this.downstream.send(message)
    if (method.startsWith("notifications/tasks") && hasEnded(params))
      this.track(this.endTask(params?.taskId).then(send))
    else if (announcements.has(method))
      this.track(within(MARK_WAIT_MS, this.calls.changes.outdateAll("a changed resource")).then(send))
    else send()
  }

  /** Runs before the client learns that a task has ended. All reads are outdated, since another connection may have started it. */
  private async endTask(taskId: unknown): Promise<void> {
    await Promise.all([this.calls.writes.tasks.conclude(taskId), this.calls.changes.outdateAll("a task")])
  }

  /** `headers` are the `Mcp-Param-*` of a stateless request that came over HTTP. */
  receive(message: Message, headers?: Readonly<Record<string, string>>): void {
    if (isCall(message)) return this.track(this.serve(message, headers))
    if (message.method === CANCELLED && this.cancel(message)) return
    this.peer.fromClient(message)
    this.upstream.pass(message)
  }

  /** False if the request that the notification names is not open. */
  cancel(notification: Message): boolean {
    const request = this.open.get(notification.params?.requestId as Id)
    request?.controller.abort(notification)
    return request !== undefined
  }

  /** Waits for the answers that the client still wants. A subscription has none. */
  async drain(): Promise<void> {
    const wanted = [...this.open.values()].filter(
      ({ method, controller }) => method !== "subscriptions/listen" && !controller.signal.aborted,
    )
    await Promise.all(wanted.map(({ answered }) => answered))
  }

  private async serve(call: Call, headers: RequestOptions["headers"]): Promise<void> {
    const { id } = call
    const reply = (answer: Pick<Message, "result" | "error">) => this.downstream.send({ jsonrpc: "2.0", id, ...answer })
    // With two open requests under one id, the answer to one could be stored as the result of the other.
    if (this.open.has(id)) return reply({ error: { code: -32600, message: "A request with this id is still open." } })
    const controller = new AbortController()
    const answered = this.route(call, { signal: controller.signal, headers }).then(
      (result) => ({ result }),
      (error: unknown) => ({ error: (error instanceof Refusal ? error : refusal(messageOf(error))).error }),
    )
    this.open.set(id, { method: call.method, controller, answered })
    const answer = await answered
    this.open.delete(id)
    if (!controller.signal.aborted) reply(answer)
  }

  private async route(call: Call, options: RequestOptions): Promise<Fields> {
    if (call.method === "tools/call") return this.calls.answer(call, options)
    if (call.method === "tools/list") return this.catalog.answer(call, options)
    if (call.method === "initialize") {
      const result = await this.upstream.initialize(call, options)
      this.peer.noteHandshake(call.params, result)
      this.catalog.forget()
      return result
    }
    if (call.method.startsWith("tasks/")) return this.calls.finished.answer(call) ?? this.askAboutTask(call, options)
    return this.upstream.request(call, options)
  }

  private async askAboutTask(call: Call, options: RequestOptions): Promise<Fields> {
    const result = await this.upstream.request(call, options)
    if (call.method === "tasks/result" || hasEnded(result)) await this.endTask(call.params?.taskId)
    return result
  }

  /** Ends the server, and waits until what was under way is marked. */
  async close(): Promise<void> {
    await this.upstream.close()
    await this.idle()
    await this.catalog.stored
  }
}
