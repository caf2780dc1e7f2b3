// What the project says about itself: its first samples run, its links lead somewhere, and its imports point one way.
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import { transformSync } from "esbuild"
import { expect, onTestFinished, test } from "vitest"
import { reprise } from "./cli/support.ts"
import { describeOneStore, newFolder } from "./support/stores.ts"
import { root, runScript } from "./support/tools.ts"

const read = (file) => readFileSync(join(root, file), "utf8")
const filesIn = (folder, ending) =>
  readdirSync(join(root, folder), { recursive: true })
    .filter((file) => file.endsWith(ending) && !file.includes("node_modules"))
    .map((file) => join(folder, file))
/** Runs a sample from a file, as a user would, since its default versions come from that. */
function runSample(source, env) {
  const folder = mkdtempSync(join(root, ".sample-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  writeFileSync(join(folder, "sample.mjs"), source)
  return runScript(`import ${JSON.stringify(join(folder, "sample.mjs"))}`, env)
}
const sampleOf = (page) => /```[jt]s\n(.*?)```/s.exec(read(page))[1]

test("the README's program prints what its comments say, also when it is run again", async () => {
  const sample = sampleOf("README.md")
  const promised = Array.from(sample.matchAll(/^await report\(\) \/\/ (.*)$/gm), (match) => match[1])
  const env = { REPRISE_DATA_DIR: newFolder() }
  for (const _ of ["first", "again"]) expect((await runSample(sample, env)).split("\n")).toEqual(promised)
  const [, command] = /^npx --no -- reprise (.*?) +#/m.exec(read("README.md"))
  expect((await reprise(command.split(" "), { env })).stdout).toContain("Sold 120+45")
})

describeOneStore("the Effect sample", (store) => {
  test("records, then replays", async () => {
    const { code } = transformSync(sampleOf("docs/api.md"), { loader: "ts" })
    const env = { ...store.env, NO_COLOR: "1" }
    expect([await runSample(code, env), await runSample(code, env)]).toEqual([
      "{ cents: 600, cached: false }",
      "{ cents: 600, cached: true }",
    ])
  })
})

test("every link in the docs leads to a file and a heading", () => {
  const anchors = (page) =>
    Array.from(read(page).matchAll(/^#+ (.*)$/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    )
  const broken = ["README.md", "CONTRIBUTING.md", ...filesIn("docs", ".md")].flatMap((page) =>
    Array.from(
      read(page)
        .replace(/```.*?```/gs, "")
        .matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g),
    )
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page
        return !existsSync(join(root, target)) || (anchor && !anchors(target).includes(anchor))
      })
      .map(([link]) => `${page} ${link}`),
  )
  expect(broken).toEqual([])
})

test("imports point from the edges to the engine, the store and the values", () => {
  const apart = ["values", "models"]
  const allowed = {
    values: [],
    models: ["values"],
    plans: ["values"],
    semantic: apart,
    compress: apart,
    store: ["values"],
    source: ["values"],
    engine: ["source", "store", "values"],
  }
  const folderOf = (file) => relative("src", file).split("/")[0]
  const wrong = filesIn("src", ".ts").flatMap((file) =>
    Array.from(read(file).matchAll(/(?:from |import\()"(\.[^"]*\.ts)"/g), ([, path]) =>
      folderOf(join(dirname(file), path)),
    )
      .filter((target) => target !== folderOf(file) && allowed[folderOf(file)]?.includes(target) === false)
      .map((target) => `${file} -> ${target}`),
  )
  expect(wrong).toEqual([])
})

/** The files that a source file imports or re-exports from, types included. */
const importsOf = (file) =>
  Array.from(read(file).matchAll(/(?:from |import\()"(\.[^"]*\.ts)"/g), ([, path]) => join(dirname(file), path))

test("the engine is imported through its front door alone", () => {
  const isInside = (file) => file.startsWith("src/engine/")
  const backDoors = filesIn("src", ".ts")
    .filter((file) => !isInside(file))
    .flatMap((file) =>
      importsOf(file)
        .filter((target) => isInside(target) && target !== "src/engine/index.ts")
        .map((target) => `${file} -> ${target}`),
    )
  expect(backDoors).toEqual([])
})

test("the engine's folders import one way, and none of its files is part of a cycle", () => {
  const order = ["rules", "state", "write", "call", "task"]
  const levelOf = (file) => (order.includes(file.split("/")[2]) ? order.indexOf(file.split("/")[2]) : order.length)
  const files = filesIn("src/engine", ".ts")
  const imports = new Map(files.map((file) => [file, importsOf(file).filter((target) => files.includes(target))]))
  const upwards = files.flatMap((file) =>
    imports
      .get(file)
      .filter((target) => levelOf(target) > levelOf(file))
      .map((target) => `${file} -> ${target}`),
  )
  expect(upwards).toEqual([])

  // Files whose imports are all gone are taken away in turn. What stays is in a cycle, or imports one.
  for (let size = 0; size !== imports.size; ) {
    size = imports.size
    for (const [file, targets] of imports) if (!targets.some((target) => imports.has(target))) imports.delete(file)
  }
  expect([...imports.keys()]).toEqual([])
})

test("every package whose code is in dist has its licence there", () => {
  const bundled = filesIn("dist", ".js").flatMap((file) =>
    Array.from(read(file).matchAll(/^\/\/ (?:.*\/)?node_modules\/((?:@[^/]+\/)?[^/]+)/gm), ([, name]) => name),
  )
  const sections = read("dist/THIRD-PARTY-NOTICES.txt").split(/^=+\n/m).slice(1)
  const licensed = sections.filter((text) => /permission|redistribution/i.test(text)).map((text) => text.split(" ")[0])
  expect(licensed).toContain("drizzle-orm")
  expect(new Set(licensed)).toEqual(new Set(bundled))
})
