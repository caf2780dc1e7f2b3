// Whole programs, run again after an edit and from another folder.
import { join } from "node:path"
import { expect, test } from "vitest"
import { serveOn, TOKEN } from "../http/support.ts"
import { describeOneStore } from "../support/stores.ts"
import { root } from "../support/tools.ts"
import { project, run } from "./project.ts"

describeOneStore("after an edit to a helper", (store) => {
  /** Each run has a new folder, as a deploy does. */
  const deploy = (files, rate, ...args) => {
    const options = JSON.stringify({ ...store.options, namespace: store.namespace })
    const folder = project({
      "node_modules/reprise": { linkTo: root },
      "engine.js": `import { createEngine } from "reprise"; export const engine = createEngine(${options})`,
      "rate.js": `export const rate = ${rate}`,
      ...files,
    })
    return run(folder, ...args)
  }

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

  test("a client's task is no longer cached either", async () => {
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

  test("`reprise run` runs a job's tool and step again", async () => {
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
