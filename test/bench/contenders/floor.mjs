// The bare driver: one prepared select for a hit or a replay, one insert for a recording. No freshness, no leases.
import postgres from "postgres"
import { tenSteps } from "./steps.mjs"

export async function open(urls, work) {
  const sql = postgres(urls.postgres)
  await sql`create table floor (key text primary key, value text compression lz4 not null)`
  async function getOrSet(key, make) {
    const [row] = await sql`select value from floor where key = ${key}`
    if (row) return JSON.parse(row.value)
    const value = await make()
    await sql`insert into floor values (${key}, ${JSON.stringify(value)})`
    return value
  }
  return { call: (key) => getOrSet(key, () => work(0)), task: (key) => getOrSet(key, () => tenSteps(work)) }
}
