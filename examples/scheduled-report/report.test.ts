import { readFileSync } from "node:fs"
import pg from "pg"
import { schedule } from "reprise/schedule"
import { type TestEngine, testEngine } from "reprise/testing"
import { afterEach, beforeEach, expect, test } from "vitest"
import { connect, type Mail, sendReports } from "./report.ts"

let engine: TestEngine
let sent: Mail[]
let queried: string[]
let send: (mail: Mail) => Promise<void>

/** A client that is never connected. Its queries go to the test engine's own database, where the tables are. */
function clientOnTestEngine(): pg.Client {
  const query = async ({ text }: pg.QueryConfig, values?: string[]) => {
    if (text.includes('from "')) queried.push(values?.[0] ?? "tenants")
    return { rows: (await engine.sql(text, values)).map((row) => Object.values(row)) }
  }
  return Object.assign(new pg.Client(), { query })
}

beforeEach(async () => {
  engine = testEngine({ now: "2027-01-04T06:00:00-08:00" })
  await engine.sql(readFileSync(new URL("schema.sql", import.meta.url), "utf8"))
  sent = []
  queried = []
  send = async (mail) => void sent.push(mail)
  connect(clientOnTestEngine(), (mail) => send(mail))
})
afterEach(() => engine.close())

test("a second run queries nothing and sends nothing", async () => {
  await sendReports("2027-01-04")
  await sendReports("2027-01-04")
  expect(queried).toEqual(["tenants", "acme", "globex"])
  expect(sent).toEqual([
    { day: "2027-01-03", to: "sales@acme.example", text: "coffee: $12.00\ntea: $4.50" },
    { day: "2027-01-03", to: "sales@globex.example", text: "bread: $3.00" },
  ])
})

test("a change to a table behind the view is read again, and nobody gets a second email", async () => {
  await sendReports("2027-01-04")
  queried = []
  await engine.sql("update products set cents = 500 where name = 'tea'")
  expect((await sendReports("2027-01-04")).acme).toBe("coffee: $12.00\ntea: $5.00")
  expect(queried).toEqual(["acme", "globex"])
  expect(sent).toHaveLength(2)
})

test("nor does a new address, or a run long after the recording has expired", async () => {
  await sendReports("2027-01-04")
  await engine.sql("update tenants set email = 'new@acme.example' where id = 'acme'")
  await engine.advance("90 days")
  await sendReports("2027-01-04")
  expect(queried).toHaveLength(6)
  expect(sent).toHaveLength(2)
})

test("an email that may have left is not sent again, and the other tenant still gets its own", async () => {
  send = async (mail) => {
    sent.push(mail)
    if (mail.to.includes("acme")) throw new Error("timeout")
  }
  await expect(sendReports("2027-01-04")).rejects.toMatchObject({ errors: [{ message: "timeout" }] })
  await expect(sendReports("2027-01-04")).rejects.toMatchObject({ errors: [{ name: "WriteInDoubt" }] })
  expect(sent.map(({ to }) => to)).toEqual(["sales@acme.example", "sales@globex.example"])
})

test("on its schedule, each morning brings the day before", async () => {
  schedule({ name: "sales", cron: "0 7 * * *", timezone: "America/Los_Angeles" }, ({ date }) => sendReports(date))
  await engine.advance("2 days")
  expect(sent.map(({ day, text }) => `${day} ${text}`)).toEqual([
    "2027-01-03 coffee: $12.00\ntea: $4.50",
    "2027-01-03 bread: $3.00",
    "2027-01-04 No sales.",
    "2027-01-04 cheese: $9.00",
  ])
})
