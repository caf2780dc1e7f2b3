// How long it takes to start, in median milliseconds from spawn to exit. After a build: node test/bench/start-up.mjs
import { execFileSync } from "node:child_process"
import { latency, printTable } from "./measure.mjs"

const importing = (entry) => ["--input-type=module", "-e", `import "${entry}"`]
const commands = {
  "Node alone": ["-e", ""],
  'import "reprise"': importing("reprise"),
  'import "reprise/effect"': importing("reprise/effect"),
  "reprise --help": ["dist/cli.js", "--help"],
}
const rows = []
for (const [name, args] of Object.entries(commands))
  rows.push([name, await latency(() => execFileSync(process.execPath, args), 0, 15)])
printTable(["Median ms", `Node ${process.version}`], rows)
