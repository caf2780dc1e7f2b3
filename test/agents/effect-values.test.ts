// Effect's own data types as arguments and results.
import { BigDecimal, DateTime, Duration, Equal, Option, Redacted, Result, Schema } from "effect"
import { taskKeyFor } from "reprise"
import { expect, test } from "vitest"
import { describeStores } from "../support/stores.ts"
import { runScript } from "../support/tools.ts"

class Order extends Schema.Class("Order")({ at: Schema.DateTimeUtc, note: Schema.Option(Schema.String) }) {
  get isNoted() {
    return Option.isSome(this.note)
  }
}
class Rush extends Order.extend("Rush")({}) {}
class Paid extends Schema.TaggedClass()("Paid", { password: Schema.String }) {}

const epoch = DateTime.makeUnsafe(0)
const values = () => [
  Option.none(),
  Option.some(undefined),
  Option.some(null),
  Option.some(Option.none()),
  Option.some(new Map([[1n, new Date(0)]])),
  Result.succeed(1),
  Result.fail(1),
  epoch,
  DateTime.makeUnsafe(1),
  DateTime.makeZonedUnsafe(0, { timeZone: "Europe/Berlin" }),
  DateTime.makeZonedUnsafe(0, { timeZone: 3_600_000 }),
  DateTime.makeZonedUnsafe(0, { timeZone: 0 }),
  Duration.zero,
  Duration.seconds(-1),
  Duration.nanos(1n),
  Duration.infinity,
  Duration.negativeInfinity,
  BigDecimal.fromStringUnsafe("1.50"),
  BigDecimal.fromStringUnsafe("-123456789012345678901234567890.1"),
  new Order({ at: epoch, note: Option.some("gift") }),
  new Order({ at: epoch, note: Option.none() }),
  new Rush({ at: epoch, note: Option.none() }),
  new Paid({ password: "x" }),
]

test("each has a key of its own, which no plain value imitates and equal values share", () => {
  const all = [...values(), ["Option", []], { at: epoch, note: Option.none() }, new Date(0), null]
  expect(new Set(all.map((value) => taskKeyFor("k", value))).size).toBe(all.length)
  expect(taskKeyFor("k", Duration.seconds(1), BigDecimal.make(150n, 2))).toBe(
    taskKeyFor("k", Duration.nanos(1_000_000_000n), BigDecimal.make(15n, 1)),
  )
})

test("an instance that may be more than its fields is refused, and so is a secret", () => {
  class Hidden extends Schema.Class("Hidden")({}) {
    #count = 0
    bump() {
      return ++this.#count
    }
  }
  class Special extends Order {}
  for (const value of [new Hidden({}), new Special({ at: epoch, note: Option.none() }), Redacted.make("x")])
    expect(() => taskKeyFor("k", value)).toThrow(/parts\[1\] is/)
})

describeStores("Effect's values", (store) => {
  test("go in as arguments and come back equal", async () => {
    const engine = store.engine()
    let runs = 0
    const echo = engine.tool({ name: "echo", kind: "pure" }, (value) => (runs++, { value }))
    for (const value of values()) await echo(value)
    await engine.flush()
    for (const value of values()) {
      const { value: copy } = await echo(value)
      expect([Equal.equals(copy, value), Object.getPrototypeOf(copy), copy]).toEqual([
        true,
        Object.getPrototypeOf(value),
        value,
      ])
    }
    expect(runs).toBe(values().length)
  })

  test("are readable in the views, with their secrets masked", async () => {
    const engine = store.engine()
    const pay = engine.tool({ name: "pay", kind: "read" }, () => [
      new Order({ at: epoch, note: Option.some("gift") }),
      BigDecimal.make(150n, 2),
    ])
    await engine.withTask("k", () => pay(Option.some(new Paid({ password: "hunter2" }))))
    expect(await store.sql("select args, result from reprise.steps where namespace = $1", [store.namespace])).toEqual([
      {
        args: [{ _tag: "Paid", password: "[redacted]" }],
        result: [{ at: "1970-01-01T00:00:00.000Z", note: "gift" }, "1.5"],
      },
    ])
  })

  test("an instance that holds itself does not fail its task", async () => {
    class Node extends Schema.Class("Node")({ next: Schema.Unknown }) {}
    const engine = store.engine({ onWarning: () => {} })
    const ring = engine.tool({ name: "ring", kind: "read" }, () => {
      const node = new Node({ next: null })
      return Object.assign(node, { next: node })
    })
    for (const _ of [1, 2]) {
      const node = await engine.withTask("k", () => ring())
      expect(node.next).toBe(node)
    }
  })

  test("a new process replays a class that it is given as `output`, and runs live for one that it has not met", async () => {
    const program = `
      import { DateTime, Option, Schema } from "effect"
      import { createEngine } from "reprise"
      class Row extends Schema.Class("Row")({ at: Schema.DateTimeUtc, note: Schema.Option(Schema.String) }) {}
      const engine = createEngine(${JSON.stringify({ ...store.options, namespace: store.namespace })})
      for (const [name, output] of [["given", Row], ["unmet", undefined]]) {
        let runs = 0
        const row = engine.tool({ name, kind: "pure", version: 1, output }, () => {
          runs++
          return new Row({ at: DateTime.makeUnsafe(0), note: Option.none() })
        })
        console.log(name, [await row(), await row()].every((each) => each instanceof Row), runs)
      }
      await engine.close()`
    const env = { NO_COLOR: "1" }
    expect(await runScript(program, env)).toBe("given true 1\nunmet true 1")
    expect(await runScript(program, env)).toBe("given true 0\nunmet true 1")
  })
})
