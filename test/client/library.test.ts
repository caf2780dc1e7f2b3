// Programs that must behave through the client as they do in the library.
import { randomUUID } from "node:crypto"
import { setImmediate } from "node:timers/promises"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import { expect, onTestFinished, test, vi } from "vitest"
import { httpLimits } from "../../src/http/limits.ts"
import { limits } from "../../src/values/limits.ts"
import { serveOn } from "../http/support.ts"
import { describeOneStore } from "../support/stores.ts"
import { world } from "../support/tools.ts"

function lower(object, limit, value) {
  const spy = vi.spyOn(object, limit, "get").mockReturnValue(value)
  onTestFinished(() => spy.mockRestore())
}

describeOneStore("the client, beside the library", (store) => {
  /** Runs the program on each, in a namespace of its own, and returns what both gave. */
  async function onBoth(program) {
    const remote = await program((await serveOn(store)).client({ namespace: randomUUID() }))
    expect(remote).toEqual(await program(store.engine({ namespace: randomUUID() })))
    return remote
  }
  const nameOf = (error) => error.name

  test("shows inner tasks and notes among a task's steps", async () => {
    const [first, second, third] = await onBoth(async (api) => {
      const { get } = world(api, { a: 1, b: 2 })
      const mail = api.tool({ name: "mail", kind: "write", writes: [], once: "task" }, () => "sent")
      const body = async (task) => {
        await get("a")
        await api.withTask("inner", () => get("b"))
        await mail()
        return task.steps.map((step) => ({ ...step, reason: undefined }))
      }
      const runs = [await api.withTask("job", body), await api.withTask("job", body)]
      await api.invalidate("b")
      return [...runs, await api.withTask("job", body)]
    })
    expect(first[1]).toEqual({ tool: "task", args: ["inner"], result: 2, source: "live" })
    expect([second[1].source, third[1].source]).toEqual(["replay", "live"])
    expect(second[2].note).toContain("has a receipt")
  })

  test("shows a task of another namespace as live, and without its key", async () => {
    const steps = await onBoth(async (api) => {
      const { get } = world(api, { a: 1 })
      const namespace = randomUUID()
      const body = (task) => api.withTask("inner", () => get("a"), { namespace }).then(() => task.steps)
      await api.withTask("job", body)
      return (await api.withTask("job", body)).map(({ args, source }) => [args, source])
    })
    expect(steps).toEqual([[[], "live"]])
  })

  test("gives a note to a step of a whole replay", async () => {
    const notes = await onBoth(async (api) => {
      const mail = api.tool({ name: "mail", kind: "write", writes: [], once: "task" }, () => "sent")
      const run = () => api.withTask("job", (task) => mail().then(() => task.steps[0].note))
      return [await run(), await run()]
    })
    expect(notes).toEqual([undefined, expect.stringContaining("has a receipt")])
  })

  test.each([[{ maxRepeats: 0 }], [{ onDuplicate: "throw" }]])(
    "leaves out a call that %o refuses, but not the tool that made it",
    async (options) => {
      const steps = await onBoth((api) => {
        const { get } = world(api, { a: 1 })
        const outer = api.tool({ name: "outer", kind: "read" }, () => get("a"))
        const body = async (task) => {
          await get("a")
          await get("a").catch(nameOf)
          await outer().catch(nameOf)
          return task.steps.map(({ tool, status }) => [tool, status])
        }
        return api.withTask("job", body, options)
      })
      expect(steps).toEqual([
        ["get", undefined],
        ["outer", "failed"],
      ])
    },
  )

  test("gives a task's one-off to that task, also from inside a session of another mode", async () => {
    const result = await onBoth((api) =>
      api.withTask("job", (task) => api.withSession(() => task.step("draft", () => "text"), { mode: "off" })),
    )
    expect(result).toBe("text")
  })

  test.each(["task", "session"])("runs no tool that a %s calls right after its task was aborted", async (scope) => {
    const outcome = await onBoth(async (api) => {
      const { get, set, ran } = world(api, { a: 1 })
      const controller = new AbortController()
      let late
      const body = async () => {
        await get("a")
        controller.abort()
        late = Promise.all([get("b").catch(nameOf), set("a", 2).catch(nameOf)])
      }
      const scoped = scope === "task" ? body : () => api.withSession(body)
      return [await api.withTask("job", scoped, { signal: controller.signal }).catch(nameOf), await late, ran]
    })
    expect(outcome).toEqual(["AbortError", ["ScopeClosed", "ScopeClosed"], ["get a"]])
  })

  test("keeps no more steps and results than a recording holds", async () => {
    lower(limits, "steps", 4)
    lower(limits, "recordingBytes", 250)
    const lengths = await onBoth((api) => {
      const text = api.tool({ name: "text", kind: "read" }, () => "x".repeat(100))
      return api.withTask("job", async (task) => {
        for (let n = 0; n < 6; n++) expect(await text(n)).toHaveLength(100)
        return task.steps.map(({ result }) => result?.length)
      })
    })
    expect(lengths).toEqual([100, 100, undefined, undefined])
  })

  test("does not keep what a tool returned alive while its task goes on", async () => {
    setFlagsFromString("--expose-gc")
    const collect = runInNewContext("gc")
    const alive = await onBoth((api) => {
      const page = api.tool({ name: "page", kind: "read" }, (n) => ({ n }))
      return api.withTask("job", async () => {
        const first = await page(1).then((result) => new WeakRef(result))
        await page(2)
        await setImmediate()
        collect()
        return first.deref()
      })
    })
    expect(alive).toBeUndefined()
  })

  test("lets a session run any number of tasks", async () => {
    lower(httpLimits, "heldBytes", 50_000)
    const recorded = await onBoth((api) => {
      const text = api.tool({ name: "text", kind: "read" }, () => "x".repeat(20_000))
      return api.withSession(async () => {
        const all = []
        for (const key of "abcde") {
          const { ended } = await api.withTask(key, (task) => text().then(() => task))
          all.push((await ended)?.recorded)
        }
        return all
      })
    })
    expect(recorded).toEqual([true, true, true, true, true])
  })

  test("names `plan` as an option that it lacks", async () => {
    const client = (await serveOn(store)).client()
    await expect(client.withTask("job", () => {}, { plan: true })).rejects.toThrow(/plan .* not available over HTTP/)
  })
})
