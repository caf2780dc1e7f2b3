import { readFileSync } from "node:fs"
import { expect, onTestFinished, test } from "vitest"
import { describePostgres, newDatabase } from "../support/stores.ts"
import { runScript } from "../support/tools.ts"

describePostgres("the manual", () => {
  test.each(["savings", "observability"])("the sample in %s.md prints what it says", async (name) => {
    const page = readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), "utf8")
    const [, sample] = /```js\n(.*?)```/s.exec(page)
    const { url, drop } = await newDatabase()
    onTestFinished(drop)
    const printed = await runScript(sample, { REPRISE_DATABASE_URL: url })
    expect(printed.split("\n")).toEqual(Array.from(sample.matchAll(/^\/\/ (.*)/gm), ([, line]) => line))
  })
})
