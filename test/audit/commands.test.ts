// `reprise audit`, `reprise mismatches` and `reprise doctor`. A job runs in a real process.

import { expect, test } from "vitest"
import { reprise } from "../cli/support.ts"
import { project, reprise as startCommand } from "../support/jobs.ts"
import { describePostgres } from "../support/stores.ts"
import { world } from "../support/tools.ts"

const WRONG = ["braces", "colon", "dateObject", "drizzleName", "qualified", "swapped"]

/** It makes its own engine and names a mode, neither of which may get it out of an audit. */
const JOB = `import { createEngine } from "reprise"
const { tool, withTask } = createEngine({ mode: "auto", namespace: "shop" })
const declarations = {
  drizzleName: () => ["orderItems"],
  swapped: (shop) => ["order_items/2027-01-03/" + shop],
  dateObject: (shop, day) => ["order_items/" + shop + "/" + day],
  qualified: () => ["public.order_items"],
  colon: (shop) => ["order_items:" + shop],
  braces: () => ["order_items/{shop}"],
  leadingSlash: (shop) => ["/order_items/" + shop],
  correct: (shop) => ["order_items/" + shop],
}
const email = tool({ name: "email", kind: "write", once: false, writes: [] }, () => console.log("sent"))
const reads = Object.entries(declarations).map(([name, reads]) => tool({ name, kind: "read", reads }, () => Number(process.env.CENTS)))
export default async () => {
  for (const read of reads) await withTask(read.name, async () => email(await read("acme", new Date("2027-01-03"))), { mode: "auto" })
}`

describePostgres("the commands", (store) => {
  const command = (args) => reprise(args, { env: store.env })
  const onJob = (args, env) => startCommand(args, { ...store.env, ...env }).exited
  const findings = async (namespace) => {
    const { code, stdout, stderr } = await command(["doctor", "--json", "-n", namespace])
    expect(stderr).toBe("")
    return { code, ...JSON.parse(stdout) }
  }

  test("each wrong declaration is found by the doctor and by an audit, which sends no email", async () => {
    await store.sql("create table order_items (shop text, day date, cents int)")
    await store.sql("insert into order_items values ('acme', '2027-01-03', 100)")
    await store.sql("select reprise.watch('order_items', 'order_items/{shop}/{day}')")
    const job = project({ "job.ts": JOB })("job.ts")
    expect(await onJob(["audit", job], { CENTS: 100 })).toMatchObject({
      code: 3,
      stdout: expect.stringContaining("Run the job first"),
    })
    expect((await onJob(["run", job], { CENTS: 100 })).stdout).toContain("sent")
    expect(await onJob(["audit", job], { CENTS: 100 })).toMatchObject({
      code: 0,
      stdout: "job.ts: 8 checked, 0 wrong, 0 could not be checked\n",
    })
    await store.sql("update order_items set cents = 999")

    const doctor = await findings("shop")
    const uncovered = doctor.findings.filter(({ kind }) => kind === "uncovered")
    expect(uncovered.map(({ message }) => /read by (\w+)/.exec(message)[1]).toSorted()).toEqual(WRONG)
    for (const { fix } of uncovered) expect(fix).toContain('"order_items/{shop}/{day}"')
    expect(doctor.code).toBe(1)

    const { code, stdout } = await onJob(["audit", job], { CENTS: 999 })
    expect(code).toBe(5)
    expect(stdout).not.toContain("sent")
    expect(
      Array.from(stdout.matchAll(/^(\w+)\(.*\n {2}result: stored 100, live 999/gm), ([, tool]) => tool).toSorted(
        (a, b) => a.localeCompare(b),
      ),
    ).toEqual(WRONG)
    const [listed, stats] = await Promise.all([
      command(["mismatches", "swapped", "-n", "shop"]),
      command(["stats", "-n", "shop"]),
    ])
    expect(listed.stdout).toMatch(
      /^swapped\("acme".* in swapped\n.*\n {2}reads order_items\/2027-01-03\/acme\n {2}found .* by audit\n$/,
    )
    expect(stats.stdout).toMatch(/^swapped +2 +1$/m)
  }, 180_000)

  test("the doctor finds broken watches, writes in doubt, calls to share and costly tools, and its fixes work", async () => {
    const engine = store.engine()
    const { get, set } = world(engine, { "stock/1": 1, "stock/2": 2 })
    await set("stock/1", 3)
    for (const key of ["a", "b", "c"]) await engine.withTask(key, () => get("stock/2"))
    const timed = engine.tool({ name: "timed", kind: "read", reads: ["weather"], ttl: "1 hour" }, () => 1)
    for (let hit = 0; hit < 200; hit++) await timed()
    const pay = engine.tool({ name: "pay", kind: "write", once: () => 1, writes: [] }, () =>
      Promise.reject(new Error("lost")),
    )
    await pay().catch(() => {})
    for (const table of ["broken", "gone"]) {
      await store.sql(`create table ${table} (id int, tenant text)`)
      await store.sql(`select reprise.watch('${table}', '${table}/{id}', namespace_column => 'tenant')`)
    }
    await store.sql("alter table broken disable trigger all")
    await store.sql("drop table gone")
    await engine.flush()

    const { findings: found } = await findings(store.namespace)
    expect(found.map(({ kind, subject }) => (kind === "doubt" ? kind : `${kind} ${subject}`))).toEqual([
      "watch public.broken",
      "watch public.gone",
      "doubt",
      "shareable get",
      "costly timed",
    ])
    for (const { fix } of found.slice(0, 2)) await store.sql(/select .*?;/.exec(fix)[0])
    expect((await command(/reprise (resolve .*)/.exec(found[2].fix)[1].split(" "))).code).toBe(0)
    expect((await findings(store.namespace)).code).toBe(0)
  }, 180_000)
})
