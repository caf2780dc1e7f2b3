import { randomUUID } from "node:crypto"
import postgres from "postgres"

/** A database with a name of its own on a server, as a copy of `template`. */
export async function createDatabase(serverUrl, template = "template1") {
  async function administer(statement) {
    const sql = postgres(serverUrl, { max: 1, onnotice() {} })
    await sql.unsafe(statement).finally(() => sql.end())
  }
  const name = `reprise_test_${randomUUID().replaceAll("-", "")}`
  await administer(`create database ${name} template ${template}`)
  const url = new URL(serverUrl)
  url.pathname = name
  return { name, url: url.href, drop: () => administer(`drop database ${name} with (force)`) }
}
