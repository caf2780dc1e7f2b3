// Compiled against the installed package, and never run.
import { Effect, type Stream } from "effect"
import { createEngine, type Task, taskKeyFor, tool, WriteInDoubt, withSession, withTask } from "reprise"
import * as Fx from "reprise/effect"

type Equal<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
const assertType =
  <Expected,>() =>
  <Actual,>(_value: Actual, ..._mismatch: Equal<Actual, Expected> extends true ? [] : [never]) => {}

const orders = tool(
  {
    name: "orders",
    kind: "read",
    ttl: "1 hour",
    reads: (shop) => [`orders/${shop.trim()}`],
    cacheIf: (rows) => rows.length > 0,
  },
  async (shop: string, limit?: number) => [{ shop, limit }],
)
assertType<(shop: string, limit?: number) => Promise<Array<{ shop: string; limit: number | undefined }>>>()(orders)

const refund = createEngine().tool(
  { name: "refund", kind: "write", writes: (shop: string) => [shop], once: (shop, id) => [shop, id.toFixed()] },
  (shop: string, id: number) => ({ shop, id }),
)
assertType<Promise<{ shop: string; id: number }>>()(refund("acme", 1))

// @ts-expect-error: an argument of the wrong type
void orders(1)
// @ts-expect-error: a write must say how often it may run
tool({ name: "w", kind: "write" }, () => {})
// @ts-expect-error: a bare number is no duration
tool({ name: "r", kind: "read", ttl: 300 }, () => {})

assertType<Promise<number>>()(withTask(taskKeyFor("a", 1), (task: Task) => task.step("n", async () => 1 + 1)))
assertType<Promise<string>>()(withSession(async (session) => session.id))
export const receiptOf = (error: unknown) => (error instanceof WriteInDoubt ? error.receipt : undefined)

class Api {
  base = ""
  @tool({ name: "get", kind: "read", partition: (api: Api) => api.base, reads: (path) => [path] })
  async get(path: string) {
    return path.length
  }
}
assertType<Promise<number>>()(new Api().get("/"))

const count = Fx.tool({ name: "count", kind: "read", reads: (path) => [path.trim()] }, (path: string) =>
  path ? Effect.succeed(path.length) : Effect.fail("empty" as const),
)
const report = Effect.gen(function* () {
  const task = yield* Fx.Task
  return task.cached ? 0 : yield* count("a")
}).pipe(Fx.withTask("report"))
assertType<Effect.Effect<number, "empty" | Fx.RepriseError, Fx.Reprise>>()(report)

declare const source: (n: number) => Stream.Stream<string, "cut">
const lines = Fx.tool({ name: "lines", kind: "read", stream: true }, source)
assertType<Effect.Effect<Stream.Stream<string, "cut" | Fx.RepriseError>, Fx.RepriseError, Fx.Reprise>>()(lines(1))
