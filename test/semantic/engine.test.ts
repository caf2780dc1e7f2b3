import { taskKeyFor } from "reprise"
import { semantic } from "reprise/semantic"
import { beforeEach, expect, test } from "vitest"
import { describeEmbedded, describePostgres } from "../support/stores.ts"

/** Calls every text the same, so that only the guards and the engine keep requests apart. */
const credulous = (id = "credulous") => ({ id, embed: async (texts) => texts.map(() => [1, 2, 3]) })
const ASKED = "how do I reset my password"
const REWORDED = "password reset steps"

const hasPgvector = async (store) =>
  (await store.sql("select from pg_available_extensions where name = 'vector'")).length > 0

function suite(store) {
  function helpDesk(options = {}, engine = store.engine()) {
    const ran = []
    const matcher = semantic({ embedder: credulous() })
    const search = engine.tool(
      { name: "search", kind: "read", reads: ["help"], partition: "shared", semantic: matcher, ...options },
      (query) => {
        ran.push(query)
        return `about ${query}`
      },
    )
    return { engine, search, ran, matcher }
  }

  test("a reworded call is served, and the trace shows the matched text and its score", async () => {
    const { engine, search } = helpDesk()
    await engine.withTask("first", () => search(ASKED))
    const [step] = await engine.withTask("second", async (task) => (await search(REWORDED), task.steps))
    expect(step).toMatchObject({
      source: "semantic",
      result: `about ${ASKED}`,
      match: { text: ASKED, score: expect.closeTo(1) },
    })
  })

  test("a read without a partition is not matched with another scope's", async () => {
    const { engine, search, ran } = helpDesk({ partition: undefined })
    await search("steps for resetting my password")
    await engine.withTask("first", () => search(ASKED))
    await engine.withSession(() => search(REWORDED))
    expect(ran).toHaveLength(3)
  })

  test("never across a guard, other arguments, a namespace, an embedder or a write", async () => {
    const { engine, search, ran } = helpDesk()
    await search("paid invoices")
    await search("unpaid invoices")
    await search(ASKED, { tenant: 1 })
    await search(REWORDED, { tenant: 2 })
    await engine.withSession(() => search(REWORDED, { tenant: 1 }), { namespace: `${store.namespace}-other` })
    const other = helpDesk({ semantic: semantic({ embedder: credulous("same width") }) })
    await other.engine
      .withTask("fails", () => other.search(REWORDED, { tenant: 1 }).then(() => Promise.reject(1)))
      .catch(() => {})
    await engine.invalidate("help")
    await search(REWORDED, { tenant: 1 })
    expect([ran.length, other.ran.length]).toEqual([6, 1])
    expect(() => engine.tool({ name: "w", kind: "write", once: false, semantic: semantic() }, () => {})).toThrow(
      "not an option",
    )
  })

  test("what `key` leaves out need not match, and a masked text is never embedded", async () => {
    const { search, ran } = helpDesk({ key: (query) => query })
    await search(ASKED, { signal: new AbortController().signal, id: 1 })
    await search(REWORDED, { id: 2 })
    expect(ran).toEqual([ASKED])

    const embedded = []
    const embedder = { id: "spy", embed: async (texts) => texts.map((text) => [embedded.push(text), 1]) }
    await helpDesk({ semantic: semantic({ embedder }) }).search("open postgres://u:hush@h/d")
    expect(embedded).toEqual([])
  })

  test("an embedder that fails costs the hit and warns once", async () => {
    const embedder = { id: "down", embed: () => Promise.reject(new Error("quota")) }
    const { search, ran } = helpDesk({ semantic: semantic({ embedder }) })
    for (const query of [ASKED, REWORDED]) await search(query)
    expect([ran.length, store.warnings]).toEqual([2, [expect.stringContaining("quota")]])
  })

  test.each([
    ["the request", (_, request) => request, () => undefined],
    ["its parts", (user, request) => taskKeyFor("help", user, request), () => (_name, _user, request) => request],
    ["a string that holds it", (user, request) => `help/${user}/${request}`, (request) => () => request],
  ])("a reworded task, keyed by %s, replays the first one's recording", async (name, keyOf, textOf) => {
    const { engine } = helpDesk()
    const read = engine.tool({ name: "read", kind: "read", reads: ["help"] }, () => 1)
    const run = (user, request) =>
      engine.withTask(
        keyOf(user, request),
        async (task) => (
          await read(), { answer: await task.step("model", () => request), cached: task.cached, step: task.steps[1] }
        ),
        { semantic: semantic({ embedder: credulous(), text: textOf(request) }) },
      )
    await run("ann", ASKED)
    expect(await run("ann", REWORDED)).toMatchObject({
      answer: ASKED,
      cached: true,
      step: { source: "semantic", match: { text: ASKED } },
    })
    if (name !== "the request") expect((await run("bob", REWORDED)).answer).toBe(REWORDED)
    await engine.invalidate("help")
    expect((await run("ann", REWORDED)).answer).toBe(REWORDED)
  })

  test("a recording that holds a write is never borrowed", async () => {
    const { engine, matcher } = helpDesk()
    let resets = 0
    const reset = engine.tool({ name: "reset", kind: "write", once: "task", writes: [] }, () => ++resets)
    for (const request of [ASKED, REWORDED]) await engine.withTask(request, () => reset(), { semantic: matcher })
    expect(resets).toBe(2)
  })

  test("a task that has written keeps its own steps, so that its write stays the same act", async () => {
    const { engine, matcher } = helpDesk()
    const sent = []
    const read = engine.tool({ name: "read", kind: "read", reads: ["help"] }, () => 1)
    const send = engine.tool({ name: "send", kind: "write", once: "task", writes: [] }, (text) => sent.push(text))
    const run = (request, isPreview) =>
      engine.withTask(
        request,
        async (task) => {
          await read()
          const draft = await task.step("model", () => request)
          if (!isPreview) await send(draft)
        },
        { semantic: matcher },
      )
    await run(ASKED, false)
    await engine.invalidate("help")
    await run(REWORDED, true)
    await run(ASKED, false)
    expect(sent).toEqual([ASKED])
  })

  test("a write to a key space that only the reworded call declares is seen", async () => {
    const { engine, search } = helpDesk({ reads: (query) => [`help/${query}`] })
    await search(ASKED)
    await engine.invalidate(`help/${REWORDED}`)
    expect(await search(REWORDED)).toBe(`about ${REWORDED}`)
  })

  test("a large family is searched through its index, and vectors go with their results", async () => {
    const { engine, search, ran } = helpDesk()
    await engine.withTask("k", () => search(ASKED))
    const [{ family }] = await store.sql(
      "select family from reprise._vectors join reprise._entries on key = entry where namespace = $1",
      [store.namespace],
    )
    await store.sql(
      "insert into reprise._vectors (family, text, embedding) select $1, 'other', l2_normalize(array[sin(n), cos(n * 1.3), sin(n * 0.7)]::vector) from generate_series(1, 1200) n",
      [family],
    )
    await search(REWORDED)
    expect(ran).toEqual([ASKED])
    await store.sql("delete from reprise._entries where namespace = $1", [store.namespace])
    expect(await store.sql("select from reprise._vectors where family = $1 and text = $2", [family, ASKED])).toEqual([])
  })
}

describeEmbedded("semantic matching", suite)

// Most servers have no pgvector. .ci/steps/62-pgvector.sh runs the whole suite on one that has.
if (process.env.REPRISE_TEST_PGVECTOR) describePostgres("semantic matching", suite)
else
  describePostgres("a server without pgvector", (store) => {
    beforeEach(async ({ skip }) => skip(await hasPgvector(store), "this server has pgvector"))
    test("gets a clear message", async () => {
      const search = store
        .engine()
        .tool({ name: "search", kind: "read", semantic: semantic({ embedder: credulous() }) }, (q) => q)
      await expect(search(ASKED)).rejects.toThrow(/needs pgvector 0.8 or later/)
    })
  })
