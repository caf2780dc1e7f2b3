// What `reprise run` and `reprise schedule` start. DATABASE_URL holds both the shop's tables and the store.
// In place of a mail service, each email becomes a new file in the folder OUTBOX.
import { randomUUID } from "node:crypto"
import { mkdir, writeFile } from "node:fs/promises"
import { join } from "node:path"
import postgres from "postgres"
import type { Slot } from "reprise/schedule"
import { sendReports, services } from "./report.ts"

export default async function job({ date }: Slot) {
  const { DATABASE_URL, OUTBOX } = process.env
  if (!DATABASE_URL || !OUTBOX) throw new Error("Set DATABASE_URL and OUTBOX.")
  await mkdir(OUTBOX, { recursive: true })
  const sql = postgres(DATABASE_URL)

  services.query = async <Row>(text: string, params: string[]) => [...(await sql.unsafe(text, params))] as Row[]
  services.send = (mail) => writeFile(join(OUTBOX, `${randomUUID()}.json`), JSON.stringify(mail))
  await sendReports(date).finally(() => sql.end())
}
