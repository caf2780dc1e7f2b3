// Tracking for drizzle, whose query builders all send through one session. That session is given a tracked client.
import { inTransaction } from "../../engine/index.ts"
import type { Connection } from "../connection.ts"
import { CONNECTION } from "./pg.ts"

interface Session {
  client: { [CONNECTION]?: Connection }
  transaction(body: (tx: Drizzle) => unknown, config?: unknown): unknown
}

export interface Drizzle {
  session: Session
  $client?: object
  $primary?: Drizzle
  $replicas?: Drizzle[]
}

export function trackDrizzle(db: Drizzle, track: (client: object) => object): void {
  if (db.$primary) return [db.$primary, ...(db.$replicas ?? [])].forEach((each) => trackDrizzle(each, track))
  const { session } = db
  session.client = db.$client = track(session.client)
  // On `pg`, drizzle sends a plain `begin`, which does not say which code runs inside the transaction. Its callback does.
  const transaction = session.transaction.bind(session)
  session.transaction = (body, config) =>
    transaction((tx) => {
      const open = tx.session.client[CONNECTION]?.transaction
      return open ? inTransaction(open, async () => body(tx)) : body(tx)
    }, config)
}
