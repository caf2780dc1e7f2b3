// Whole programs, run again after an edit and from another folder.
import { join } from "node:path"
import { buildSync } from "esbuild"
import { expect, test } from "vitest"
import { serveOn, TOKEN } from "../http/support.ts"
import { describeOneStore } from "../support/stores.ts"
import { root, slow } from "../support/tools.ts"
import { project, run, tsx } from "./project.ts"

describeOneStore("after an edit to a helper", (store) => {
  const projectWith = (files, rate) => {
    const options = JSON.stringify({ ...store.options, namespace: store.namespace })
    return project({
      "node_modules/reprise": { linkTo: root },
      "engine.js": `import { createEngine } from "reprise"; export const engine = createEngine(${options})`,
      "rate.js": `export const rate = ${rate}`,
      ...files,
    })
  }
  /** Each run has a new folder, as a deploy does. */
  const deploy = (files, rate, ...args) => run(projectWith(files, rate), ...args)

  test("a task is no longer cached, though its one-off has yet to be called", async () => {
    const files = {
      "job.js": `import { engine } from "./engine.js"; import { rate } from "./rate.js"
        export const job = () => engine.withTask("inner", (task) => task.step("tax", () => rate))`,
      "main.js": `import { engine } from "./engine.js"; import { job } from "./job.js"
        console.log(JSON.stringify(await engine.withTask("outer", async (task) => [task.cached, await job()])))`,
      "reader.js": `import { engine } from "./engine.js"
        console.log(JSON.stringify(await engine.withTask("inner", (task) => task.cached && task.replay())))`,
    }
    expect(await deploy(files, 19, "main.js")).toEqual([[false, 19]])
    expect(await deploy(files, 19, "main.js")).toEqual([[true, 19]])
    expect(await deploy(files, 21, "main.js")).toEqual([[false, 21]])
    expect(await deploy(files, 21, "reader.js")).toEqual([[21]])
    expect(await deploy(files, 23, "reader.js")).toEqual([false])
  })

  const promises = `import { engine } from "./engine.js"; const { withTask } = engine`
  const effects = `import { Effect } from "effect"; import { Reprise, tool, withTask } from "reprise/effect"
    import { engine } from "./engine.js"
    const print = async (effect) =>
      console.log(await Effect.runPromise(Effect.provide(effect, Reprise.layerFrom(engine))))`
  const effect = { "node_modules/effect": { linkTo: join(root, "node_modules/effect") } }

  test.for([
    [
      "after an await",
      `export async function step(task, fn) { await new Promise(setImmediate); return task.step("tax", () => fn()) }`,
      `${promises}; console.log(await withTask("job", (task) => step(task, () => rate)))`,
    ],
    [
      "and whose task it starts too",
      `${promises}; const later = async (task, fn) => (await new Promise(setImmediate), task.step("tax", fn))
        export const step = (fn) => withTask("job", (task) => later(task, fn))`,
      `console.log(await step(() => rate))`,
    ],
    [
      "and wraps, in a task whose body it wraps too,",
      `${promises}; export const step = (fn) => withTask("job", (task) => task.step("tax", () => fn()))`,
      `console.log(await step(() => rate))`,
    ],
    [
      "in a task that it starts in a session, after its caller has left the stack,",
      `${promises}; const job = (fn) => withTask("job", (task) => task.step("tax", () => fn()))
        export const step = (fn) => engine.withSession(() => job(fn))`,
      `step(() => rate).then(console.log)`,
    ],
    [
      "in an Effect",
      `import { Task } from "reprise/effect"; export const step = (body) => Task.use((task) => task.step("tax", body))`,
      `${effects}; await print(withTask(step(Effect.sync(() => rate)), "job"))`,
    ],
  ])("a step that another file defines %s runs again", async ([, helper, program]) => {
    const imports = `import { step } from "./step.js"; import { rate } from "./rate.js"`
    const files = { ...effect, "step.js": helper, "main.js": `${imports}; ${program}` }
    expect([await deploy(files, 19, "main.js"), await deploy(files, 21, "main.js")]).toEqual([[19], [21]])
  })

  const wrapping = {
    "job.js": `${promises}; export const job = (fn) => withTask("job", (task) => task.step("tax", () => fn()))`,
    "route.js": `import { job } from "./job.js"; import { rate } from "./rate.js"
      export default async () => console.log(await job(() => rate))`,
  }

  test("so does one in a file that a package has loaded", async () => {
    const files = {
      ...wrapping,
      "node_modules/host/index.js": `exports.load = async (url) => (await import(url)).default()`,
      "main.js": `import { load } from "host"; import "./job.js"; await load(new URL("route.js", import.meta.url))`,
    }
    expect([await deploy(files, 19, "main.js"), await deploy(files, 21, "main.js")]).toEqual([[19], [21]])
  })

  test("so does one whose job has left the stack under `reprise run`", slow, async () => {
    const files = {
      ...wrapping,
      "later.js": `import { job } from "./job.js"; export const later = (fn) => Promise.resolve().then(() => job(fn))`,
      "main.js": `import { later } from "./later.js"; import { rate } from "./rate.js"
        export default () => later(() => rate).then(console.log)`,
    }
    const job = async (rate) => (await deploy(files, rate, join(root, "dist/cli.js"), "run", "main.js", "--json"))[0]
    expect([await job(19), await job(21)]).toEqual([19, 21])
  })

  test("a job's steps are replayed whichever program starts it", slow, async () => {
    const start = `import { job } from "./job.ts"; console.log(JSON.stringify(await job()))`
    const files = {
      "job.ts": `${promises}; import { rate } from "./rate.js"
        export const job = () => withTask("job", async (task: any) => {
          // A comment and a type are not in the compiled function.
          await task.step("tax", (): number => rate)
          return task.steps[0].source
        })`,
      "cron.js": start,
      "server.js": `${start} // another text`,
    }
    expect(await deploy(files, 19, ...tsx, "cron.js")).toEqual(["live"])
    expect(await deploy(files, 19, ...tsx, "server.js")).toEqual(["replay"])
  })

  test("a bundle's steps are replayed on its second run", slow, async () => {
    const main = `${effects}; import { Task } from "reprise/effect"
      const steps = Effect.gen(function* () {
        const task = yield* Task
        for (const name of "abc") yield* task.step(name, Effect.succeed(name))
        return task.steps.map(({ source }) => source)
      })
      await print(Effect.map(withTask(steps, "effect"), JSON.stringify))
      await engine.withTask("promise", async (task) => {
        for (const name of "abc") await task.step(name, () => name)
        console.log(JSON.stringify(task.steps.map(({ source }) => source)))
      })`
    const folder = projectWith({ ...effect, "main.js": main }, 19)
    const options = { bundle: true, minify: true, format: "esm", platform: "node", external: ["@electric-sql/*"] }
    buildSync({ entryPoints: [join(folder, "main.js")], outfile: join(folder, "bundle.mjs"), ...options })
    expect((await run(folder, "bundle.mjs")).flat()).toEqual(Array(6).fill("live"))
    expect((await run(folder, "bundle.mjs")).flat()).toEqual(Array(6).fill("replay"))
  })

  test("two Effect bodies of one name in one file have their own results", async () => {
    const program = `${effects}
      const options = { name: "price", kind: "pure", partition: "shared" }
      await print(tool(options, Effect.fn(function* () { return 100 }))())
      await print(tool(options, Effect.fn(function* () { return 119 }))())`
    expect(await deploy({ ...effect, "main.js": program }, 19, "main.js")).toEqual([100, 119])
  })

  test("a client's task is no longer cached either", slow, async () => {
    const { url } = await serveOn(store)
    const files = {
      "main.js": `import { createClient } from "reprise/client"; import { rate } from "./rate.js"
        const client = createClient(${JSON.stringify({ url, token: TOKEN })})
        const body = async (task) => [task.cached, await task.step("tax", () => rate)]
        console.log(JSON.stringify(await client.withTask("job", body)))`,
    }
    expect(await deploy(files, 19, "main.js")).toEqual([[false, 19]])
    expect(await deploy(files, 19, "main.js")).toEqual([[true, 19]])
    expect(await deploy(files, 21, "main.js")).toEqual([[false, 21]])
  })

  test("`reprise run` runs a job's tool and step again", slow, async () => {
    const files = {
      "job.ts": `import { engine } from "./engine.js"; import { rate } from "./rate.js"
        const tax = engine.tool({ name: "tax", kind: "pure" }, (): number => rate)
        await engine.withTask("job", async (task) => {
          await task.step("text", () => String(rate))
          await tax()
          console.log(JSON.stringify(task.steps.map(({ result, source }) => result + " " + source)))
        })`,
    }
    const job = async (rate) => (await deploy(files, rate, join(root, "dist/cli.js"), "run", "job.ts", "--json"))[0]
    expect(await job(19)).toEqual(["19 live", "19 live"])
    expect(await job(19)).toEqual(["19 replay", "19 replay"])
    expect(await job(21)).toEqual(["21 live", "21 live"])
  })
})
