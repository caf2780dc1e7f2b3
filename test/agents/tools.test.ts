// `wrapTools` on objects of the frameworks' shapes. test/integrations has the real packages.
import { wrapTools } from "reprise/agents"
import { describe, expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { latch, pause, runScript } from "../support/tools.ts"

/** How to make a tool of each shape, and how its framework calls it. */
const shapes = {
  "AI SDK": {
    make: (_name, execute) => ({ inputSchema: {}, execute }),
    call: (tool, input, context) => tool.execute(input, { ...context, abortSignal: context.signal }),
  },
  LangChain: {
    make: (name, _call) => ({ name, lc_namespace: [], schema: {}, _call }),
    call: (tool, input, context) => tool._call(input, undefined, context),
  },
  "OpenAI Agents": {
    make: (name, run) => ({ type: "function", name, invoke: async (_context, json) => run(JSON.parse(json)) }),
    call: (tool, input, context) => tool.invoke(context, JSON.stringify(input), context),
  },
  Mastra: {
    make: (id, execute) => ({ [Symbol.for("mastra.core.tool.Tool")]: true, id, execute }),
    call: (tool, input, context) => tool.execute(input, { ...context, abortSignal: context.signal }),
  },
}

const read = { kind: "read" }
const context = (more = {}) => ({ toolCallId: crypto.randomUUID(), signal: new AbortController().signal, ...more })

describeStores("wrapTools", (store) => {
  const wrap = (tools, policy, options = {}) =>
    wrapTools(tools, policy, { partition: "ann", engine: store.engine(), ...options })

  test("a write in an OpenAI Agents namespace finds the receipt that schema 1 made under its bare name, and no later one", async () => {
    const { make, call } = shapes["OpenAI Agents"]
    const paid = []
    const pay = (inside, id) => {
      const tool = {
        ...make("pay", () => void paid.push(id)),
        ...(inside && { [Symbol("functionToolNamespace")]: inside }),
      }
      return call(wrap([tool], { pay: { kind: "write", once: ({ id }) => id } })[0], { id }, context())
    }
    await pay(undefined, "old")
    await store.sql("update reprise._receipts set claimed_at = '2001-01-01' where namespace = $1", [store.namespace])
    await pay(undefined, "new")
    for (const id of ["old", "new"]) await pay("billing", id)
    expect(paid).toEqual(["old", "new", "new"])
  })

  describe.each(Object.entries(shapes))("%s", (_shape, { make, call }) => {
    test("a read is reused under a new call id, until a tool that the policy does not name has run", async () => {
      let runs = 0
      const originals = { get: make("get", () => ++runs), other: make("other", () => "done") }
      const { get, other } = wrap(originals, { get: read })
      const ask = (input) => call(get, input, context())
      expect([await ask({ a: 1, b: 2 }), await ask({ b: 2, a: 1 }), await ask({ a: 2 })]).toEqual([1, 1, 2])
      await call(other, {}, context())
      expect(await ask({ a: 1, b: 2 })).toBe(3)
      expect(await call(originals.get, { a: 1, b: 2 }, context())).toBe(4)
    })

    test("users never share a result", async () => {
      const engine = store.engine()
      const whoAmI = (user, options, own) =>
        call(
          wrap({ me: make("me", () => user) }, { me: { ...read, partition: own } }, { engine, ...options }).me,
          {},
          context({ user }),
        )
      for (const user of ["ann", "bob"]) {
        expect(await whoAmI(user, { partition: user })).toBe(user)
        expect(await whoAmI(user, { partition: user }, "https://api.example")).toBe(user)
        expect(await whoAmI(user, { partition: (context) => context.user }, "eu")).toBe(user)
        expect(await whoAmI(user, { partition: undefined }, `only ${user}`)).toBe(user)
      }
      await expect(whoAmI("eve", { partition: (context) => context.typo }, "eu")).rejects.toThrow(
        /partition .* undefined/,
      )
    })

    test("an error is the tool's own, and neither it nor a returned one is reused", async () => {
      const error = new Error("down")
      const results = [() => Promise.reject(error), () => ({ isError: true }), () => "fine", () => "later"]
      const { get } = wrap({ get: make("get", () => results.shift()()) }, { get: read })
      const ask = () => call(get, {}, context())
      await expect(ask()).rejects.toBe(error)
      expect([await ask(), await ask(), await ask()]).toEqual([{ isError: true }, "fine", "fine"])
    })

    test("a write that is aborted before it starts does not run, and is not in doubt", async () => {
      let runs = 0
      const { pay } = wrap({ pay: make("pay", () => ++runs) }, { pay: { kind: "write", once: () => "order" } })
      const abort = new AbortController()
      const first = call(pay, {}, context({ signal: abort.signal }))
      abort.abort()
      await expect(first).rejects.toMatchObject({ name: "AbortError" })
      expect(await call(pay, {}, context())).toBe(1)
    })

    test("an aborted read is not kept, and the call that had joined it gets a result", async () => {
      const [gate, abort] = [pause(), new AbortController()]
      let runs = 0
      const run = async () => (runs++ === 0 ? gate.wait().then(() => "partial") : "whole")
      const { get } = wrap({ get: make("get", run) }, { get: read })
      const first = call(get, {}, context({ signal: abort.signal }))
      await gate.reached
      const second = call(get, {}, context())
      abort.abort()
      gate.resume()
      await expect(first).rejects.toMatchObject({ name: "AbortError" })
      expect([await second, await call(get, {}, context())]).toEqual(["whole", "whole"])
    })
  })

  const { make, call } = shapes["AI SDK"]

  test("the default version follows the tool's source and schema", async () => {
    let runs = 0
    const ask = (execute, jsonSchema) =>
      call(wrap({ get: { execute, inputSchema: { jsonSchema } } }, { get: read }).get, {}, context())
    expect(await ask(() => ++runs, { type: "object" })).toBe(1)
    expect(await ask(() => ++runs, { type: "object" })).toBe(1)
    expect(await ask(() => (runs += 1), { type: "object" })).toBe(2)
    expect(await ask(() => (runs += 1), { type: "object", required: [] })).toBe(3)
  })

  test("an aborted write is marked after its effect", async () => {
    const [gate, abort] = [pause(), new AbortController()]
    let value = "old"
    const { get, set } = wrap(
      { get: make("get", () => value), set: make("set", () => gate.wait().then(() => (value = "new"))) },
      { get: read },
    )
    const writing = call(set, {}, context({ signal: abort.signal }))
    await gate.reached
    abort.abort()
    expect(await call(get, {}, context())).toBe("old")
    gate.resume()
    await writing
    expect(await call(get, {}, context())).toBe("new")
  })

  test("a generator that the policy does not name streams live, and is a write until its end", async () => {
    const gate = latch()
    let value = "old"
    async function* execute() {
      yield "working"
      await gate.opened
      yield (value = "new")
    }
    const { get, set } = wrap({ get: make("get", () => value), set: make("set", execute) }, { get: read })
    const chunks = call(set, {}, context())
    expect([(await chunks.next()).value, await call(get, {}, context())]).toEqual(["working", "old"])
    gate.open()
    for await (const chunk of chunks) expect(chunk).toBe("new")
    expect(await call(get, {}, context())).toBe("new")
  })

  test("a note and compression keep a tool's own toModelOutput, and its images", async () => {
    const engine = store.engine()
    const image = { type: "image-data", data: "AAAA", mediaType: "image/png" }
    const shot = { ...make("shot", () => "AAAA"), toModelOutput: () => ({ type: "content", value: [image] }) }
    const tools = wrap({ shot }, { shot: read }, { engine, compress: true })
    const shown = async (input) =>
      (await tools.shot.toModelOutput({ toolCallId: "c", input, output: await call(tools.shot, input, context()) }))
        .value
    expect(await engine.withSession(async () => [await shown({}), await shown({})], { onDuplicate: "throw" })).toEqual([
      [image],
      [{ type: "text", text: expect.stringContaining("already made this call") }, image],
    ])
  })

  test("an engine's partition is the default for its reads", async () => {
    const { make, call } = shapes.LangChain
    let user
    const engine = store.engine({ partition: () => user })
    const [me] = wrapTools([make("me", () => user)], { me: read }, { engine })
    for (user of ["ann", "bob"]) expect(await call(me, {}, context())).toBe(user)
  })

  test("what only the program can mend is also a warning, once, since a framework shows errors to the model", async () => {
    const { get, pay } = wrap(
      { get: make("get", () => 1), pay: make("pay", () => Promise.reject(new Error("timeout"))) },
      { get: { ...read, partition: (context) => context.typo }, pay: { kind: "write", once: () => "order" } },
    )
    for (const tool of [get, get, pay, pay, pay]) await expect(call(tool, {}, context())).rejects.toThrow()
    expect(store.warnings).toEqual([
      expect.stringMatching(/partition of "get" .*undefined/),
      expect.stringContaining("reprise resolve"),
    ])
  })

  test("a tool without a partition is not shared if it calls one whose two partitions follow the user", async () => {
    const engine = store.engine()
    let user
    const { me } = wrap(
      { me: make("me", () => user) },
      { me: { ...read, partition: ({ region }) => region } },
      { engine, partition: () => user },
    )
    const outer = engine.tool({ name: "outer", kind: "read" }, () => call(me, {}, context({ region: "eu" })))
    for (user of ["ann", "bob"]) expect(await outer()).toBe(user)
    expect(store.warnings).toEqual([expect.stringContaining(`"outer" is not reused`)])
  })

  test("a repeat inside the tool is not taken for a repeat of the tool", async () => {
    const engine = store.engine()
    const inner = engine.tool({ name: "inner", kind: "pure" }, () => 1)
    const { outer } = wrap({ outer: make("outer", () => inner().then(() => inner())) }, { outer: read }, { engine })
    await expect(engine.withSession(() => call(outer, {}, context()), { onDuplicate: "throw" })).rejects.toMatchObject({
      tool: "inner",
    })
  })
})

describe("bad input", () => {
  const { make } = shapes.LangChain
  const tools = () => [make("list_orders", () => 1), make("refund_order", () => 1)]
  const options = { partition: "ann" }

  test.each([
    [() => wrapTools(tools(), { list_orders: read }), /"list_orders" is wrapped without a partition/],
    [
      () => wrapTools(tools(), { refundOrders: read }, options),
      /matches no tool. The tools are: list_orders, refund_order/,
    ],
    [() => wrapTools(tools(), { partition: "ann" }), /belongs in the third argument/],
    [() => wrapTools(tools(), { list_orders: "read" }, options), /must be an object of options/],
    [() => wrapTools(tools(), { list_orders: { ...read, tll: 0 } }, options), /tll is not an option/],
    [() => wrapTools(tools(), { refund_order: { kind: "write" } }, options), /once of "refund_order" is required/],
    [() => wrapTools(tools(), {}, { partitions: "ann" }), /partitions is not an option/],
    [() => wrapTools(tools(), {}, { compress: "yes" }), /must be true or false/],
    [() => wrapTools(tools()), /needs a policy/],
    [() => wrapTools(Promise.resolve(tools()), {}), /Await them first/],
    [() => wrapTools([...tools(), ...tools()], {}), /given twice/],
    [() => wrapTools(wrapTools(tools(), {}), {}), /wrapped already/],
    [() => wrapTools({ plain: () => 1 }, {}), /Wrap a plain function with tool\(\)/],
    [() => wrapTools([{ execute() {} }], {}), /has no name/],
    [() => wrapTools([{ type: "shell", name: "shell", shell: {} }], {}), /calls cannot be seen/],
    [() => wrapTools({ search: { type: "provider" } }, { search: read }, options), /can have no policy/],
  ])("case %# is refused with its reason", (wrap, message) => expect(wrap).toThrow(message))
})

test("the import loads no framework, compressor or tokenizer", async () => {
  const hook = `export const resolve = (name, context, next) => /langchain|mastra|^ai$|openai|tokenizer|compress|effect.(ai|http)/.test(name) ? Promise.reject(new Error(name)) : next(name, context)`
  const script = `import { register } from "node:module"
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)})
    console.log(Object.keys(await import("reprise/agents")).join())`
  expect(await runScript(script)).toBe("modelSteps,modelStepsLayer,wrapChatModel,wrapMcpServer,wrapTools")
})
