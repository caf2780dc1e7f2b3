// Bundles every entry point in package.json. Dependencies stay external; drizzle-orm is bundled, which takes its
// import from about 650 ms to under 60.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { build } from "esbuild"
import { noticesFor } from "./notices.mjs"

const { dependencies, peerDependencies, exports } = JSON.parse(readFileSync("package.json", "utf8"))
const entries = Object.keys(exports)
  .filter((path) => path !== "./package.json")
  .map((path) => (path === "." ? { in: "src/index.ts", out: "index" } : { in: `src/${path}/index.ts`, out: path }))

// The declarations are tsc's, and stay when only the bundle is built again, as it is before the tests.
mkdirSync("dist", { recursive: true })
for (const file of readdirSync("dist")) if (file !== "types") rmSync(`dist/${file}`, { recursive: true })

// The backup heartbeat's thread runs from a string, so it needs no file that a user's bundler could leave behind.
const heartbeat = await build({
  entryPoints: ["src/store/heartbeat/thread.ts"],
  bundle: true,
  minify: true,
  format: "cjs",
  platform: "node",
  target: "node20.19",
  write: false,
  metafile: true,
  logLevel: "warning",
})
writeFileSync("dist/heartbeat-source.js", `export default ${JSON.stringify(heartbeat.outputFiles[0].text)}\n`)

const library = await build({
  entryPoints: [
    ...entries,
    { in: "src/cli/index.ts", out: "cli" },
    { in: "src/cli/jobs/hooks.ts", out: "job-hooks" },
    { in: "src/store/embedded/host.ts", out: "embedded-host" },
  ],
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  external: Object.keys({ ...dependencies, ...peerDependencies }),
  loader: { ".sql": "text" },
  metafile: true,
  logLevel: "warning",
})

// The inspector runs in the browser, and is served from these files.
const inspector = await build({
  entryPoints: ["app.ts", "app.css", "index.html", "icon.svg"].map((file) => `src/inspector/${file}`),
  outdir: "dist/inspector",
  bundle: true,
  format: "esm",
  loader: { ".html": "copy", ".svg": "copy" },
  metafile: true,
  logLevel: "warning",
})

writeFileSync("dist/THIRD-PARTY-NOTICES.txt", noticesFor([heartbeat.metafile, library.metafile, inspector.metafile]))
