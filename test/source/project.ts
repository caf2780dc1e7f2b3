// Small projects on disk. Their `reprise` is a package that holds src/source alone, so that a process starts quickly.

import { execFile } from "node:child_process"
import { mkdirSync, mkdtempSync, realpathSync, symlinkSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { pathToFileURL } from "node:url"
import { promisify } from "node:util"
import { buildSync } from "esbuild"
import { nodeFlags } from "../support/node.ts"
import { root } from "../support/tools.ts"

export const newFolder = () => realpathSync(mkdtempSync(join(process.env.REPRISE_TEST_HOME, "source-")))

export function write(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name)
    mkdirSync(dirname(path), { recursive: true })
    if (content.linkTo) symlinkSync(content.linkTo, path)
    else writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content))
  }
  return folder
}

const library = write(newFolder(), {
  "package.json": { name: "reprise", type: "module", exports: "./dist/index.js" },
  node_modules: { linkTo: join(root, "node_modules") },
})
buildSync({
  stdin: {
    contents: `
      import { sourceOf } from "./src/source/index.ts"
      export function tool(fn) {
        const { version, whyProcessOnly } = sourceOf(fn)
        console.log(JSON.stringify({ version, doubt: whyProcessOnly }))
      }
      export const withTask = (body) => body()`,
    resolveDir: root,
  },
  outfile: join(library, "dist/index.js"),
  bundle: true,
  format: "esm",
  platform: "node",
  external: ["es-module-lexer"],
})

export const project = (files) =>
  write(newFolder(), { "package.json": { type: "module" }, "node_modules/reprise": { linkTo: library }, ...files })

export const tsx = ["--import", pathToFileURL(join(root, "node_modules/tsx/dist/loader.mjs")).href]

/** What each call of `tool` reported, in a new process. */
export async function run(folder, ...args) {
  const { stdout } = await promisify(execFile)(process.execPath, [...nodeFlags, ...args], { cwd: folder })
  return stdout.trim().split("\n").map(JSON.parse)
}
