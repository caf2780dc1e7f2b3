// Tracking for drizzle, whose query builders all send through one session. That session is given a tracked client.
import { inTransaction } from "../../engine/index.ts"
import type { Connection } from "../connection.ts"
import { CONNECTION } from "./pg.ts"

interface Session {
  client: { [CONNECTION]?: Connection }
  prepareQuery(query: { sql: string; params: unknown[] }): object
  transaction(body: (tx: Drizzle) => unknown, config?: unknown): unknown
}

export interface Drizzle {
  session: Session
  $client?: object
  $primary?: Drizzle
  $replicas?: Drizzle[]
}

interface Statement {
  client: object
}
type Run = (this: Statement, ...args: unknown[]) => unknown

/** For the client that a database had before it was tracked, the one that it has now. */
const successors = new WeakMap<object, object>()
const adapted = new WeakSet<object>()

/** A prepared statement keeps the client that its database had. Nothing lists those statements, so their class is changed. */
function adaptStatements(session: Session): void {
  const methods = Object.getPrototypeOf(session.prepareQuery({ sql: "", params: [] })) as Record<
    string,
    Run | undefined
  >
  if (adapted.has(methods)) return
  adapted.add(methods)
  for (const name of ["execute", "all"]) {
    const run = methods[name]
    if (!run) continue
    methods[name] = function (...args) {
      this.client = successors.get(this.client) ?? this.client
      return run.apply(this, args)
    }
  }
}

export function trackDrizzle(db: Drizzle, track: (client: object) => object): void {
  if (db.$primary) return [db.$primary, ...(db.$replicas ?? [])].forEach((each) => trackDrizzle(each, track))
  const { session } = db
  const { client } = session
  session.client = db.$client = track(client)
  successors.set(client, session.client)
  adaptStatements(session)
  // On `pg`, drizzle sends a plain `begin`, which does not say which code runs inside the transaction. Its callback does.
  const transaction = session.transaction.bind(session)
  session.transaction = (body, config) =>
    transaction((tx) => {
      const open = tx.session.client[CONNECTION]?.transaction
      return open ? inTransaction(open, async () => body(tx)) : body(tx)
    }, config)
}
