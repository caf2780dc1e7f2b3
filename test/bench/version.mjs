// What the default version costs: the first tool of a project of 200 files, and each step after that.
// Usage: node test/bench/version.mjs
import { execFileSync } from "node:child_process"
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { buildSync } from "esbuild"

const FILES = 200
const ROUNDS = 9
const root = fileURLToPath(new URL("../..", import.meta.url))
const folder = mkdtempSync(join(tmpdir(), "reprise-version-"))

// `sourceOf` is not public, so it is built into a package of its own.
const library = join(folder, "node_modules/reprise")
mkdirSync(library, { recursive: true })
symlinkSync(join(root, "node_modules"), join(library, "node_modules"))
writeFileSync(join(library, "package.json"), `{ "name": "reprise", "type": "module", "exports": "./dist/index.js" }`)
buildSync({
  entryPoints: [join(root, "src/source/index.ts")],
  outfile: join(library, "dist/index.js"),
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
})

const formats = {
  mjs: (name) => `import "${name}"\n`,
  cjs: (name) => `require("${name}")\n`,
}
const body = (file) =>
  Array.from(
    { length: 60 },
    (_, line) => `function f${line}(order) { return order.lines.map((it) => it.cents * ${file}) }\n`,
  ).join("")
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1].toFixed(1)

for (const [extension, importOf] of Object.entries(formats)) {
  for (let file = 0; file < FILES; file++) {
    const others = [2 * file + 1, 2 * file + 2, FILES - 1].filter((other) => other > file && other < FILES)
    const names = ["node:path", ...others.map((other) => `./${other}.${extension}`)]
    writeFileSync(join(folder, `${file}.${extension}`), names.map(importOf).join("") + body(file))
  }
  const main = join(folder, `main.${extension}`)
  writeFileSync(
    main,
    `${importOf(`./0.${extension}`)}
    import("reprise").then(({ sourceOf }) => {
      const timed = (times) => {
        const start = performance.now()
        for (let index = 0; index < times; index++) sourceOf(() => index)
        return (performance.now() - start) / times
      }
      const before = process.cpuUsage()
      const first = timed(1)
      const { user, system } = process.cpuUsage(before)
      console.log(JSON.stringify({ first, cpu: (user + system) / 1000, repeat: 1000 * Math.min(...Array(20).fill(500).map(timed)) }))
    })`,
  )
  const runs = Array.from({ length: ROUNDS }, () => JSON.parse(execFileSync(process.execPath, [main])))
  const [first, cpu, repeat] = ["first", "cpu", "repeat"].map((figure) => median(runs.map((run) => run[figure])))
  console.log(
    `${FILES} .${extension} files of 4 KB: the first version takes ${first} ms (${cpu} ms of CPU), and a repeat ${repeat} µs`,
  )
}
rmSync(folder, { recursive: true })
