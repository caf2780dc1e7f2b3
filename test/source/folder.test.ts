// A project has one embedded store, wherever its scripts are started from.
import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { buildSync } from "esbuild"
import { expect, test } from "vitest"
import { root } from "../support/tools.ts"
import { newFolder, write } from "./project.ts"

const [{ text: script }] = buildSync({
  stdin: { contents: `console.log(require("./src/values/project.ts").unnamedFolder())`, resolveDir: root },
  bundle: true,
  platform: "node",
  write: false,
}).outputFiles

const folder = write(newFolder(), {
  "app/package.json": {},
  "app/jobs/job.js": script,
  "app/node_modules/kit/package.json": {},
  "app/node_modules/kit/cli.js": script,
  "app/node_modules/.bin/kit": { linkTo: "../kit/cli.js" },
  "app/packages/web/package.json": {},
  "home/bin/job": { linkTo: "../../app/jobs/job.js" },
  "home/.npm/_npx/1/package.json": {},
  "home/.npm/_npx/1/node_modules/kit/cli.js": script,
  "usr/lib/node_modules/kit/cli.js": script,
  "loose/job.js": script,
  "old/.reprise/data": "",
})

test.for([
  ["app/jobs/job.js", "app/jobs", "app"],
  ["app/jobs/job.js", "home", "app"],
  ["app/jobs/job", "home", "app"],
  ["app/jobs/job.js", "old", "old"],
  ["home/bin/job", "home", "app"],
  ["loose/job.js", "home", "loose"],
  ["app/node_modules/.bin/kit", "home", "app"],
  ["app/node_modules/.bin/kit", "app/jobs", "app"],
  ["app/node_modules/.bin/kit", "app/packages/web", "app/packages/web"],
  ["usr/lib/node_modules/kit/cli.js", "app/jobs", "app"],
  ["home/.npm/_npx/1/node_modules/kit/cli.js", "app/jobs", "app"],
])("%s, started in %s, has its store in %s", ([file, cwd, expected]) => {
  const printed = execFileSync(process.execPath, [join(folder, file)], { cwd: join(folder, cwd), encoding: "utf8" })
  expect(printed.trim()).toBe(join(folder, expected, ".reprise"))
})

test("under node -e, an argument is not taken for the script", () => {
  const args = ["-e", `require(${JSON.stringify(join(folder, "loose/job.js"))})`, join(folder, "loose/job.js")]
  const printed = execFileSync(process.execPath, args, { cwd: join(folder, "app/jobs"), encoding: "utf8" })
  expect(printed.trim()).toBe(join(folder, "app/.reprise"))
})
