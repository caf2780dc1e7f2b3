// One client's conversation with one server. It works on messages, not methods, so that whatever it does not know, of
// any revision, passes through as it is.
import { messageOf } from "../../values/thrown.ts"
import { Calls } from "./calls.ts"
import { Catalog } from "./catalog.ts"
import { CANCELLED, type Call, type Fields, type Id, isCall, type Message, Refusal, refusal } from "./messages.ts"
import { Peer } from "./peer.ts"
import type { Setup } from "./setup.ts"
import { type RequestOptions, Upstream } from "./upstream.ts"

export interface Downstream {
  readonly isOneClient: boolean
  readonly send: (message: Message) => void
  /** The server is gone, and every request has had its answer. */
  readonly onClose: (why: string) => void
}

const endsATask = (fields: Fields | undefined) =>
  ["completed", "failed", "cancelled"].includes(fields?.status as string)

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
      onLate: () => this.track(this.calls.outdateAll("a cancelled write")),
      onRenewed: () => {
        this.peer.renew()
        this.catalog.forget()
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
    await Promise.all(this.calls.marking)
  }

  private fromServer(message: Message): void {
    if (this.catalog.hear(message)) return
    this.peer.fromServer(message)
    if (message.method?.startsWith("notifications/tasks") && endsATask(message.params))
      this.track(this.calls.outdateAll("a task").then(() => this.downstream.send(message)))
    else this.downstream.send(message)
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
    // Its answer could be taken for the other request's, and be stored as that.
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
      this.peer.shookHands(call.params, result)
      this.catalog.forget()
      return result
    }
    const result = await this.upstream.request(call, options)
    // A write that runs as a task takes effect after its call was answered with a handle.
    if (call.method === "tasks/result" || (call.method.startsWith("tasks/") && endsATask(result)))
      await this.calls.outdateAll("a task")
    return result
  }

  /** Ends the server, and waits until what was under way is marked. */
  async close(): Promise<void> {
    await this.upstream.close()
    await this.idle()
    await this.catalog.stored
  }
}
