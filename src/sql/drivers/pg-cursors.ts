// A query object of `pg` that has `submit`: a cursor, a stream, a COPY or a `Query`. The client hands it each message
// of the server, and it reports to listeners of its own.
import type { Connection, Finish, Hand } from "../connection.ts"
import { keepContext } from "./callbacks.ts"

type Method = (...args: unknown[]) => unknown
type Submittable = Record<string, Method | undefined>

const HANDLERS = [
  "handleRowDescription",
  "handleDataRow",
  "handlePortalSuspended",
  "handleEmptyQuery",
  "handleCommandComplete",
  "handleCopyInResponse",
  "handleCopyData",
  "handleError",
  "handleReadyForQuery",
]

/** `cursor` is the cursor inside a stream, or else the object itself. */
export function adopt(query: object, cursor: object, connection: Connection): void {
  keepContext(query, HANDLERS)
  // A cursor that is closed before it is sent takes no notice, and would then hold the connection for ever.
  const close = (cursor as Submittable).close?.bind(cursor)
  if (close)
    (cursor as Submittable).close = (...args) => connection.sent()?.then(() => close(...args)) ?? close(...args)
}

export function handEach(query: object, hand: Hand): void {
  for (const name of HANDLERS) {
    const handle = (query as Submittable)[name]?.bind(query)
    if (handle) (query as Submittable)[name] = (...args) => hand(() => handle(...args))
  }
}

/** Its listeners are not held back meanwhile. A write stays announced until `finish` is through, so that is safe. */
export function finishAtEnd(query: object, finish: Finish): void {
  const commands: unknown[] = []
  const before = (name: string, look: (message: unknown) => unknown) => {
    const handle = (query as Submittable)[name]?.bind(query)
    ;(query as Submittable)[name] = (...args) => (look(args[0]), handle?.(...args))
  }
  before("handleCommandComplete", (message) => commands.push((message as { text?: string }).text))
  before("handleReadyForQuery", () => finish({ commands }))
  before("handleError", (error) => finish({ error }))
}

/** As the client does with a query that it cannot send. */
export function failUnsent(query: object, client: object, error: unknown, callback: unknown): void {
  const submittable = query as Submittable
  submittable.callback ??= callback as Method | undefined
  process.nextTick(() => submittable.handleError?.(error, (client as { connection?: unknown }).connection))
}
