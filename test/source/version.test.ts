// The default version follows the code that runs, and nothing else.

import { join } from "node:path"
import { buildSync } from "esbuild"
import { describe, expect, test } from "vitest"
import { sourceOf } from "../../src/source/index.ts"
import { quickFirst } from "../support/tools.ts"
import { project, run, tsx } from "./project.ts"

const main = (code) => `import { tool, withTask } from "reprise"\n${code}`
const RATE = "export const rate = 19"
const uses = (specifier) => main(`import { rate } from "${specifier}"\ntool(() => rate)`)
const isVersion = { version: expect.stringMatching(/^[0-9a-f]{12}$/) }

/** In each project, the one file that holds `19` is edited. The first file is the one that is run. */
const edits = {
  "a constant beside the tool": { "a.js": main("const rate = 19; tool(() => rate)") },
  "a bound method": { "a.js": main("const api = { rate: () => 19 }; tool(api.rate.bind(api))") },
  "the helper of a function that is wrapped after its caller has left the stack": {
    "a.js": `import "./tools.js"`,
    "tools.js": `import { makeTool } from "./make.js"; import { rate } from "./b.js"; void makeTool(() => rate)`,
    "make.js": main("export async function makeTool(fn) { await new Promise(setImmediate); tool(() => fn()) }"),
    "b.js": RATE,
  },
  "a helper's helper, in a cycle": {
    "a.js": uses("./b.js"),
    "b.js": `export * from "./lib/c.js"`,
    "lib/c.js": `import "../b.js"\n${RATE}`,
  },
  "a required file": {
    "a.cjs": `const rate = require ("./b"); require("reprise").tool(() => rate) // require("./none")`,
    "b/index.js": `module.exports = require('./rate')`,
    "b/package.json": {},
    "b/rate.json": "19",
  },
  "a file that is imported later": { "a.js": main("tool(() => import(`./b.js`))"), "b.js": RATE },
  "a file that a template may name": { "a.js": main("tool((name) => import(`./tax/${name}.js`))"), "tax/b.js": RATE },
  "imported JSON": { "a.js": main(`import r from "./b.json" with { type: "json" }; tool(() => r)`), "b.json": "19" },
  "a file behind #imports": {
    "a.js": uses("#lib/b"),
    "package.json": { type: "module", imports: { "#lib/*": { import: "./lib/*.js" } } },
    "lib/b.js": RATE,
  },
  "a linked workspace package": {
    "a.js": uses("@shop/tax"),
    "node_modules/@shop/tax": { linkTo: "../../packages/tax" },
    "packages/tax/package.json": { type: "module", exports: { import: "./b.js" } },
    "packages/tax/b.js": RATE,
  },
  "TypeScript behind a .js specifier and tsconfig paths": {
    "a.ts": `import type { T } from "./generated"\n${uses("./b.js")}`,
    "b.ts": `export { rate } from "@/c"`,
    "tsconfig.json": `{ /* typed by hand */ "compilerOptions": { "paths": { "@/*": ["./lib/*"], } } }`,
    "lib/c.ts": RATE,
  },
  "TypeScript that is CommonJS": {
    "a.ts": main(`import b = require("./b")\ntool(() => [b.rate, require("./c"), import.meta.url, import("./c")])`),
    "package.json": {},
    "b.ts": RATE,
    "c.ts": "",
  },
  "a helper of a file with JSX": {
    "a.ts": uses("./b"),
    "b.tsx": `export const Mail = () => <p>Don't "reply / {1}</p>\nexport { rate } from "./c"`,
    "c.ts": RATE,
  },
  "the helper of a function that the project's own wrapper is handed": {
    "a.js": `import { makeTool } from "./make.js"; import { rate } from "./b.js"; makeTool(() => rate)`,
    "make.js": main("export const makeTool = (fn) => [fn].map((each) => tool((...args) => each(...args)))"),
    "b.js": RATE,
  },
  "the same, when the wrapper awaits first": {
    "a.js": `import { step } from "./make.js"; import { rate } from "./b.js"
      async function job() { await step(() => rate) }
      job()`,
    "make.js": main("export async function step(fn) { await new Promise(setImmediate); tool(() => fn()) }"),
    "b.js": RATE,
  },
  "the helper of a function that an installed package wraps later": {
    "a.js": `import { define } from "kit"; import { rate } from "./b.js"; define(() => rate)`,
    "node_modules/kit/package.json": { type: "module", exports: "./index.js" },
    "node_modules/kit/index.js": main("export const define = (fn) => setImmediate(() => tool(() => fn()))"),
    "b.js": RATE,
  },
  "an installed package that defines the tool": {
    "a.js": `import "kit"`,
    "node_modules/kit/package.json": { type: "module", exports: "./index.js" },
    "node_modules/kit/index.js": uses("./b.js"),
    "node_modules/kit/b.js": RATE,
  },
}

describe("the version is the same in another folder and with CRLF, and changes with", () => {
  quickFirst(10, Object.entries(edits))("%s", async (_, files) => {
    const [entry] = Object.keys(files)
    const versionWith = (from, to) => {
      const edit = ([name, text]) => [name, typeof text === "string" ? text.replaceAll(from, to) : text]
      const folder = project(Object.fromEntries(Object.entries(files).map(edit)))
      return run(folder, ...(entry.endsWith(".ts") ? tsx : []), entry)
    }
    const [first, copy, edited] = await Promise.all([
      versionWith("", ""),
      versionWith("\n", "\r\n"),
      versionWith("19", "21"),
    ])
    expect(first).toEqual([isVersion])
    expect(copy).toEqual(first)
    expect(edited).toEqual([isVersion])
    expect(edited).not.toEqual(first)
  })
})

test("an edit to a package, to the module's importer or to the program's host changes nothing", async () => {
  const versions = (rate) =>
    run(
      project({
        "a.js": `import "./b.cjs"; import "./c.js" // ${rate}`,
        "b.cjs": `require("tax"); require("reprise").tool(() => 1)`,
        "c.js": main(`await null; tool(() => 2); const later = async () => tool(await (() => 3)); await later()`),
        "node_modules/tax/index.js": `exports.rate = ${rate}`,
        "host.js": `await import("./" + "a.js"); (await import("./" + "handler.js")).handle() // ${rate}`,
        "handler.js": main("export const handle = () => setImmediate(() => tool(() => 4))"),
      }),
      "host.js",
    )
  const [before, after] = await Promise.all([versions(19), versions(21)])
  expect(before).toEqual(Array(4).fill(isVersion))
  expect(after).toEqual(before)
})

test("one text in two files has two versions, and so do two files that swap their contents", async () => {
  const versions = (b, c) =>
    run(
      project({
        "a.js": main(`import "./b.js"; import "./c.js"; tool()`),
        "b.js": main(`const rate = ${b}; tool(() => rate)`),
        "c.js": main(`const rate = ${c}; tool(() => rate)`),
      }),
      "a.js",
    )
  const [[b, c, a], swapped] = [await versions(19, 21), await versions(21, 19)]
  expect(b).not.toEqual(c)
  expect(swapped).toEqual([c, b, expect.not.objectContaining(a)])
})

test.for([
  ["a.js", "module"],
  ["a.ts", "commonjs"],
])("two functions whose text hides their bodies differ, and are the same in any folder: %s", async ([name, type]) => {
  const program = main(`const wrap = (body) => function () { return body.apply(this, arguments) }
    const define = (fn) => tool(fn), net = () => import.meta.url, gross = () => 119, same = wrap(net)
    define(wrap(net)); define(wrap(gross)); tool(net.bind(null)); tool(gross.bind(null)); tool(same); tool(same)`)
  const versions = (path) => run(project({ [path]: program, "package.json": { type } }), ...tsx, path)
  const [here, there] = await Promise.all([versions(name), versions(`a/longer/path/${name}`)])
  expect(new Set(here.map(({ version }) => version)).size).toBe(5)
  expect(there).toEqual(here)
})

test("a tool that is defined in a callback covers the whole program only if it may be a wrapper", async () => {
  const bodies = [
    "(id) => fn(id)",
    "(id) => fn?.(id)",
    "(id) => fn.call(null, id)",
    "(...args) => api.run(...args)",
    "(id) => run(id)",
    "retrying(fn)",
    "async (id) => String(await find(id))",
  ]
  const versions = async (rate) => {
    const folder = project({
      "a.js": `import { make } from "./make.js"; setImmediate(make, () => ${rate}, {})`,
      "make.js": main(`import { retrying } from "kit"; import { find } from "./b.js"
        export const make = (fn, { run, api }) => { ${bodies.map((body) => `tool(${body})`).join("\n")} }`),
      "b.js": "export const find = () => 1, api = { find }",
      "node_modules/kit/index.js": "exports.retrying = (attempt) => (input) => attempt(input)",
    })
    return (await run(folder, "a.js")).map(({ version }) => version)
  }
  const [before, after] = await Promise.all([versions(19), versions(21)])
  expect(bodies.filter((_, index) => before[index] === after[index])).toEqual(bodies.slice(-1))
})

test("a compiled file has one version, whether or not Node reads its source map", async () => {
  const folder = project({ "a.ts": main("type Rate = number\n\n\ntool(((): Rate => 19).bind(null))") })
  buildSync({ entryPoints: [join(folder, "a.ts")], outfile: join(folder, "a.js"), sourcemap: true })
  const [plain, mapped] = await Promise.all([run(folder, "a.js"), run(folder, "--enable-source-maps", "a.js")])
  expect([plain, mapped]).toEqual([[isVersion], plain])
})

test("a bundle that holds Reprise needs no node_modules", async () => {
  const version = (rate) => {
    const folder = project({ "a.js": uses("./b.js"), "b.js": `export const rate = ${rate}` })
    const outfile = join(process.env.REPRISE_TEST_HOME, `bundle-${crypto.randomUUID()}/a.mjs`)
    const options = { bundle: true, minify: true, format: "esm", platform: "node", sourcemap: true }
    buildSync({ entryPoints: [join(folder, "a.js")], outfile, ...options })
    return run(folder, "--enable-source-maps", outfile)
  }
  const first = await version(19)
  expect(first).toEqual([isVersion])
  expect(await version(19)).toEqual(first)
  expect(await version(21)).not.toEqual(first)
})

describe("a version holds in one process alone, and says why, when", () => {
  const after = (change) =>
    main(`import fs from "node:fs"; import { rate } from "./b.js"
      if (process.argv[2]) { ${change} }
      for (const _ of [1, 2]) tool(() => rate)`)
  const edit = `fs.writeFileSync("b.js", "export const rate = 21")`
  test.for([
    ["a helper was edited after it was loaded", after(edit), /b\.js has changed since/],
    ["the edit kept an old date", after(`${edit}; fs.utimesSync("b.js", 1, 1)`), /b\.js has changed since/],
    [
      "its folder was swapped for an older one",
      after(`fs.renameSync("lib", "old"); fs.renameSync("next", "lib")`).replace("./b.js", "./lib/b.js"),
      /b\.js has changed since/,
    ],
    ["a helper was deleted", after(`fs.rmSync("b.js")`), /imports "\.\/b\.js", which is not found/],
    ["the file was deleted", after(`fs.rmSync("a.js")`), /a\.js cannot be read/],
    ["the code was evaluated", main(`for (const _ of [1, 2]) new Function("tool", "tool()")(tool)`), /cannot be read/],
    [
      "the function came from a computed import",
      main(`const { get } = await import("./" + "plugin.js"); for (const _ of [1, 2]) tool(get)`),
      /a\.js imports a computed path/,
    ],
    ...[
      ["a wrapper", `const wrap = (fn) => tool(() => fn()); for (const _ of [1, 2]) wrap((await import(path)).get)`],
      ["a method call", `const plugin = await import(path); for (const _ of [1, 2]) tool(() => plugin.get())`],
      ["the function itself", `for (const _ of [1, 2]) tool(async () => (await import(path)).get())`],
    ].map(([how, code]) => [
      `${how} reaches a computed import`,
      main(`const path = "./" + "plugin.js"\n${code}`),
      /a\.js imports a computed path/,
    ]),
  ])("%s", async ([, program, reason]) => {
    const files = {
      "a.js": program,
      "b.js": RATE,
      "lib/b.js": RATE,
      "next/b.js": "",
      "plugin.js": "export const get = () => 1 + 1",
    }
    const [[first, again], [other]] = await Promise.all([1, 2].map(() => run(project(files), "a.js", "change")))
    expect(first.doubt).toMatch(reason)
    expect(again).toEqual(first)
    expect(other.version).not.toBe(first.version)
  })

  test("the program was given to node -e", async () => {
    const [[first], [other]] = await Promise.all([1, 2].map(() => run(project({}), "-e", `require("reprise").tool()`)))
    expect(first.doubt).toMatch(/cannot be read/)
    expect(other.version).not.toBe(first.version)
  })
})

test("a computed import leaves the version of a function that does not use it alone", async () => {
  const folder = project({
    "a.js": main(`const rate = 19\nconst texts = await import("./" + "b.js")\ntool(() => String(rate))`),
    "b.js": "",
  })
  expect(await run(folder, "a.js")).toEqual([isVersion])
})

test("code that was read before an edit keeps its version, and code that is loaded again gets another", async () => {
  const folder = project({
    "a.js": `import fs from "node:fs"; import { createRequire } from "node:module"
      const { step } = await import("./" + "fixed.js")
      const require = createRequire(import.meta.url)
      for (const rate of [21, 23, 25]) {
        require("reprise").withTask(step)
        require("./tools.cjs")
        for (const name of ["./tools.cjs", "./b.cjs"]) delete require.cache[require.resolve(name)]
        // A file's times move in steps of some milliseconds, and Reprise pauses between its looks at the files.
        const { ctimeMs } = fs.statSync("b.cjs")
        do fs.writeFileSync("b.cjs", "exports.rate = " + rate)
        while (fs.statSync("b.cjs").ctimeMs === ctimeMs)
        const later = performance.now() + 1000
        performance.now = () => later
      }`,
    "fixed.js": main(`import b from "./b.cjs"; export const step = () => tool(() => b.rate)`),
    "tools.cjs": `const b = require("./b.cjs"); require("reprise").tool(() => b.rate)`,
    "b.cjs": "exports.rate = 19",
  })
  const versions = (await run(folder, "a.js")).map(({ version }) => version)
  expect(new Set(versions.filter((_, index) => index % 2 === 0)).size).toBe(1)
  expect(new Set(versions.filter((_, index) => index % 2 === 1)).size).toBe(3)
})

test("under vitest, two functions of one file differ, and the stack's settings are put back", () => {
  const settings = () => [Reflect.get(Error, "prepareStackTrace"), Error.stackTraceLimit]
  const before = settings()
  const [one, again, two] = [sourceOf(() => 1), sourceOf(() => 1), sourceOf(() => 2)]
  expect([again.version, one.whyProcessOnly]).toEqual([one.version, undefined])
  expect(two.version).not.toBe(one.version)
  expect(settings()).toEqual(before)
})
