import { expect, onTestFinished, test } from "vitest"
import { startProxy } from "../support/proxy.ts"
import { describePostgres, sqlOn } from "../support/stores.ts"
import { world } from "../support/tools.ts"

describePostgres("a database URL", (store) => {
  const engineWith = (query) => store.engine({ databaseUrl: `${store.options.databaseUrl}?${query}` })

  test.each([
    "schema=public&sslmode=disable&connection_limit=5&pgbouncer=true&pool_timeout=0",
    "keepalives=1&keepalives_idle=30&tcp_user_timeout=0&gssencmode=disable&sslsni=1&fallback_application_name=x",
    "uselibpqcompat=true&sslmode=prefer&query_timeout=1&client_encoding=LATIN1",
    "supa=base-pooler.x&workaround=supabase-pooler.vercel&sslaccept=accept_invalid_certs",
    "sslmode=&connect_timeout=0&sslmode=allow&",
  ])("works with %s", async (query) => {
    const { get, set, ran } = world(engineWith(query))
    await set("a", "✓")
    expect([await get("a"), await get("a"), ran, store.warnings]).toEqual(["✓", "✓", ["set a", "get a"], []])
  })

  test("hands the server its options", async () => {
    const engine = engineWith("options=-c%20lock_timeout%3D7s&statement_timeout=9000")
    const settings = "select current_setting('lock_timeout') as lock, current_setting('statement_timeout') as statement"
    expect(await sqlOn(engine, settings)).toEqual([{ lock: "7s", statement: "9s" }])
  })

  test.each([
    ["sslmod=verify-full", '"sslmod"'],
    ["sslmode=verify_full", "unknown sslmode"],
    ["sslaccept=stict", '"sslaccept"'],
    ["gssencmode=require", '"gssencmode"'],
    ["sslmode=verify-full&sslrootcert=/no/such/file", "sslrootcert that cannot be read (ENOENT"],
    ["connect_timeout=soon", "number of seconds"],
  ])("is refused with %s", async (query, cause) => {
    await expect(engineWith(query).lookup("k")).rejects.toMatchObject({
      _tag: "InvalidInput",
      message: expect.stringContaining(cause),
    })
  })

  test("gives a sleeping database its connect_timeout, each time that it has to wake", async () => {
    const proxy = await startProxy(store.options.databaseUrl)
    onTestFinished(() => proxy.close())
    proxy.wakeMs = 900
    const behind = (query) => world(store.engine({ databaseUrl: proxy.url + query, timeout: "600 ms" }))
    await expect(behind("").set("a", 1)).rejects.toMatchObject({ _tag: "StoreUnavailable" })
    const { set, ran } = behind("?connect_timeout=10")
    await set("a", 1)
    proxy.cut()
    await set("a", 2)
    expect(ran).toHaveLength(2)
  })
})
