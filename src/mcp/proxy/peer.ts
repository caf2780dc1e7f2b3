// What the server knows of its client, besides the call. Two clients share a result only if that is the same.
import { randomUUID } from "node:crypto"
import { canonical, digest } from "../../values/keys.ts"
import { SECOND } from "../../values/limits.ts"
import { CANCELLED, type Fields, type Id, isCall, type Message } from "./messages.ts"

/** A server does not say when it has applied new roots, so reads run live for this long after it got them. */
const SETTLING_MS = SECOND

export class Peer {
  /** False for the connection that stateless HTTP requests share. */
  readonly isOneClient: boolean
  /** Counts the requests to the client and the changes of roots or state. A result is not reused if this moved during its call. */
  contextChanges = 0
  /** The server's requests that the client has not answered, with their methods. */
  private readonly asked = new Map<Id, string>()
  private handshake = ""
  /** Empty until the client has given any. */
  roots = ""
  /** Names what the server holds in memory for this connection alone. */
  state = randomUUID()
  /** Set by a write without key spaces, such as a login, which may have changed what the server holds for this connection. */
  hasOwnState = false
  private changedAt = Number.NEGATIVE_INFINITY

  constructor(isOneClient: boolean) {
    this.isOneClient = isOneClient
  }

  get context(): string {
    return this.handshake + this.roots
  }

  get isAsked(): boolean {
    return this.asked.size > 0
  }

  get isChanging(): boolean {
    return performance.now() - this.changedAt < SETTLING_MS || [...this.asked.values()].includes("roots/list")
  }

  noteHandshake(params: Fields | undefined, result: Fields): void {
    this.handshake = digest(canonical([params?.capabilities, result.protocolVersion, result.serverInfo], "initialize"))
  }

  beforeUnknownWrite(): void {
    if (this.hasOwnState) return
    this.hasOwnState = true
    this.contextChanges++
  }

  /** The server has begun a new session, and knows nothing of the old one. */
  renew(): void {
    this.state = randomUUID()
    this.contextChanges++
  }

  fromServer(message: Message): void {
    if (message.method === CANCELLED) this.asked.delete(message.params?.requestId as Id)
    if (!isCall(message) || message.method === "ping") return
    this.asked.set(message.id, message.method)
    this.contextChanges++
  }

  fromClient({ id, method, result }: Message): void {
    // A server may not ask for the new roots until a call needs them, so until then they get a unique value.
    if (method === "notifications/roots/list_changed") this.change(randomUUID())
    if (id === undefined) return
    if (this.asked.get(id) === "roots/list") this.change(digest(JSON.stringify(result?.roots ?? null)))
    this.asked.delete(id)
  }

  private change(roots: string): void {
    if (roots === this.roots) return
    this.roots = roots
    this.contextChanges++
    this.changedAt = performance.now()
  }
}
