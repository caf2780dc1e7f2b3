// A client's connection to its server. It sends requests, turns the server's problems into the library's errors, and sends
// heartbeats for whatever is open there.
import { performance } from "node:perf_hooks"
import { Backup } from "../store/heartbeat/backup.ts"
import { serviceUrl } from "../values/endpoint.ts"
import * as errors from "../values/errors.ts"
import { SECOND } from "../values/limits.ts"
import { messageOf } from "../values/thrown.ts"
import { type Cancel, overFetch, overNode, type Transport } from "./transport.ts"

/** The timeout of a request that belongs to no group. Within a group, the heartbeat notices a dead server. */
const LONGEST_WAIT_MS = 300 * SECOND

/** A timeout in milliseconds, or a set that holds the function to cancel the request for as long as that is under way. */
type Watch = number | Set<Cancel>

/** A refusal that the library has no error for, such as `Unauthorized`. Its `name` is the problem's tag. */
export class ServerError extends Error {
  readonly _tag: string
  readonly status: number

  constructor(tag: string, status: number, message: string) {
    super(message)
    this.name = this._tag = tag
    this.status = status
  }
}

/** The server did not answer, or it answered that it cannot go on with this client's work. */
export class Unreachable extends errors.StoreUnavailable {}

function errorFor(status: number, text: string, isProblem: boolean): Error {
  if (!isProblem) return new Unreachable(`something other than Reprise answered with status ${status}`)
  const { type: _, title: __, status: ___, error: tag, detail, ...fields } = JSON.parse(text) as Record<string, string>
  const message = String(detail)
  if (["Expired", "Overloaded", "InternalError", "ShuttingDown"].includes(String(tag)))
    return new Unreachable(message.replace(/\.$/, ""), tag)
  const known = Object.values(errors).find(({ name, prototype }) => (prototype?.name ?? name) === tag)
  if (!known) return new ServerError(String(tag), status, message)
  return Object.assign(Object.setPrototypeOf(new Error(message), known.prototype) as Error, { _tag: tag }, fields)
}

export interface KeptOpen {
  /** The ids that each heartbeat must name. */
  readonly ids: () => Iterable<string>
  readonly lose: (error: Unreachable) => void
}

export class Connection {
  readonly timeoutMs: number
  private readonly origin: string
  private readonly prefix: string
  private readonly headers: Record<string, string>
  private readonly send: Transport
  private readonly keptOpen = new Set<KeptOpen>()
  private timer: NodeJS.Timeout | undefined
  private heardAt = 0
  /** The user's own `fetch` cannot be called from another thread, so it gets no backup heartbeat. */
  private readonly canBackUp: boolean
  private backup: Backup | undefined
  private readonly backedUp = new Set<string>()

  constructor(url: string | URL | undefined, token: string | undefined, timeoutMs: number, send?: typeof fetch) {
    const parsed = serviceUrl(url)
    if (!parsed || parsed.search)
      throw new errors.InvalidInput(
        "url",
        "must be the address that `reprise serve` printed. Pass it, or set REPRISE_URL.",
      )
    const secret = token?.trim()
    if (!secret || !/^[!-~]+$/.test(secret))
      throw new errors.InvalidInput("token", "must be the server's token. Pass it, or set REPRISE_TOKEN.")
    this.origin = parsed.origin
    this.prefix = parsed.pathname.replace(/\/$/, "")
    this.headers = { authorization: `Bearer ${secret}`, "content-type": "application/json" }
    this.timeoutMs = timeoutMs
    this.canBackUp = !send
    this.send = send ? overFetch(parsed, send) : overNode(parsed)
  }

  get<Answer>(path: string, query: object = {}): Promise<Answer> {
    // A round trip through JSON drops undefined fields, and turns a Date into text.
    const given = JSON.parse(JSON.stringify(query)) as Record<string, string>
    return this.request(`${path}?${new URLSearchParams(given).toString()}`, undefined, LONGEST_WAIT_MS)
  }

  post<Answer>(path: string, body: object, watch: Watch = LONGEST_WAIT_MS): Promise<Answer> {
    return this.request(path, JSON.stringify(body), watch)
  }

  private async request<Answer>(path: string, body: string | undefined, watch: Watch): Promise<Answer> {
    const { send, origin, prefix, headers } = this
    const { reply, cancel } = send({ method: body ? "POST" : "GET", path: `${prefix}/v1/${path}`, headers, body })
    const timer = typeof watch === "number" ? setTimeout(cancel, watch).unref() : void watch.add(cancel)
    const { status, type, text } = await reply
      .catch((error: Error) => {
        throw new Unreachable(`${origin}${prefix} did not answer (${messageOf(error.cause ?? error)})`)
      })
      .finally(() => (typeof watch === "number" ? clearTimeout(timer) : watch.delete(cancel)))
    this.heardAt = performance.now()
    if (status === 200 && type?.startsWith("application/json")) return JSON.parse(text) as Answer
    throw errorFor(status, text, type === "application/problem+json")
  }

  /** Adds a group to the heartbeat. A request may rightly wait for minutes, so it is the heartbeat that notices a dead server. */
  keep(group: KeptOpen): void {
    if (this.keptOpen.size === 0) this.heardAt = performance.now()
    this.keptOpen.add(group)
    this.timer ??= setInterval(() => this.beat(), this.timeoutMs / 4).unref()
  }

  drop(group: KeptOpen): void {
    this.keptOpen.delete(group)
  }

  /** Keeps `id` open on the server even while the program blocks this thread. */
  startBackup(id: string): void {
    if (!this.canBackUp) return
    const url = `${this.origin}${this.prefix}/v1/heartbeats`
    this.backup ??= new Backup({ kind: "http", url, headers: this.headers }, this.timeoutMs)
    this.backedUp.add(id)
    this.backup.keep(id, id, performance.now())
  }

  stopBackup(id: string): void {
    if (this.backedUp.delete(id)) this.backup?.drop(id)
  }

  private beat(): void {
    if (this.keptOpen.size === 0) {
      clearInterval(this.timer)
      this.backup?.close()
      this.timer = this.backup = undefined
      return
    }
    const ids = [...this.keptOpen].flatMap((group) => [...group.ids()])
    const askedAt = performance.now()
    this.post("heartbeats", { ids }, this.timeoutMs).then(
      () => this.backup?.renewed(ids, askedAt),
      (error: unknown) => {
        for (const { answeredAt } of this.backup?.renewals() ?? []) this.heardAt = Math.max(this.heardAt, answeredAt)
        if (error instanceof Unreachable && performance.now() - this.heardAt >= this.timeoutMs)
          for (const group of this.keptOpen) group.lose(error)
      },
    )
  }
}
