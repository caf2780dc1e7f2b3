// What `reprise run` and `reprise schedule` start. DATABASE_URL holds both the shop's tables and the store.
// In place of a mail service, each email becomes a new file in the folder OUTBOX.
import { randomUUID } from "node:crypto"
import { mkdir, writeFile } from "node:fs/promises"
import { join } from "node:path"
import pg from "pg"
import type { Slot } from "reprise/schedule"
import { connect, sendReports } from "./report.ts"

export default async function job({ date }: Slot) {
  const { DATABASE_URL, OUTBOX } = process.env
  if (!DATABASE_URL || !OUTBOX) throw new Error("Set DATABASE_URL and OUTBOX.")
  await mkdir(OUTBOX, { recursive: true })
  const pool = new pg.Pool({ connectionString: DATABASE_URL })
  connect(pool, (mail) => writeFile(join(OUTBOX, `${randomUUID()}.json`), JSON.stringify(mail)))
  await sendReports(date).finally(() => pool.end())
}
