// The tools that the programs call. Each result is new, and the oracle notes whom and what it was made for.
import { AsyncLocalStorage } from "node:async_hooks"
import { currentStep } from "reprise"

export const MINUTE = 60_000
export const TTLS = { brief: 10 * MINUTE, live: 0 }

/** The call that the program is making. Its `caller` is ambient, like the user of a request. */
export const current = new AsyncLocalStorage()

/** A write's arguments are its cell, how it declares that cell, its text, and whom it is for. */
const recipient = (cell, _declares, _text, to) => `${cell} ${to}`

export const WRITE_FORMS = {
  every: { once: false },
  session: { once: "session" },
  task: { once: "task" },
  idempotent: { once: "task", idempotent: true },
  keyed: { once: "task", key: recipient },
  everyChange: { once: "task", key: (...args) => args },
  business: { once: recipient },
  idempotentBusiness: { once: recipient, idempotent: true },
}

/** `gate` holds a tool until the scheduler lets it go on, and resolves to whether it should fail there. */
export function defineTools(engine, oracle, gate) {
  const { results, writes } = oracle
  const reading = (tool, sharing) => async (space) => {
    const call = current.getStore()
    const result = results.begin(call, { tool, space, sharing, ttl: TTLS[tool] })
    if (tool === "late") currentStep().reads(space)
    if ((await gate(call)) && call.tool === "get") throw new Error("planned")
    return results.finish(result)
  }
  const read = (name, sharing, options) =>
    engine.tool({ name, kind: "read", reads: (space) => [space], ...options }, reading(name, sharing))
  const nesting = (name, sharing, options, inner) =>
    engine.tool({ name, kind: "read", reads: [], ...options }, async (space) => {
      const result = results.begin(current.getStore(), { tool: name, argument: space, sharing })
      const parts = []
      for (const call of inner) parts.push(await call(space))
      return results.finish(result, parts)
    })

  const get = read("get", "everyone", { partition: "shared" })
  const brief = read("brief", "everyone", { partition: "shared", ttl: "10 minutes" })
  const theirs = read("theirs", "caller", { partition: () => current.getStore().caller })
  const mine = read("mine", "scope", {})
  const tools = {
    get,
    brief,
    theirs,
    late: read("late", "everyone", { partition: "shared", reads: [] }),
    live: read("live", "everyone", { partition: "shared", ttl: 0 }),
    mine,
    pair: nesting("pair", "everyone", { partition: "shared" }, [get, () => brief("b/1")]),
    format: nesting("format", "scope", { kind: "pure" }, [mine]),
    // Its own key cannot hold the partition of the tool inside it.
    around: nesting("around", "scope", {}, [theirs]),
  }

  const writing = async (cell, declares) => {
    const call = current.getStore()
    oracle.require(call.op === "write", "a write was guessed", call)
    writes.began(call, currentStep().idempotencyKey)
    if (declares === "late") await currentStep().writes(cell)
    if (await gate(call)) throw new Error("refused")
    results.changed(call, cell)
    if (await gate(call)) throw new Error("timeout")
    return call.start
  }
  const declared = (cell, declares) => ({ cell: [cell], parent: [cell[0]], late: [] })[declares]
  const retryIf = (error) => error.message === "refused"
  for (const [name, form] of Object.entries(WRITE_FORMS))
    tools[name] = engine.tool(
      { name, kind: "write", writes: declared, ...(form.once && { retryIf }), ...form },
      writing,
    )
  return tools
}
