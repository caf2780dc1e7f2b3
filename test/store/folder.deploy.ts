import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { newFolder, tempFolder } from "../support/stores.ts"
import { root } from "../support/tools.ts"

test("the embedded store syncs its log before it acknowledges a claim, a receipt or a recording", () => {
  const trace = join(tempFolder(), "trace")
  const script = `
    import { writeSync } from "node:fs"
    import { lookup, tool, withTask } from "reprise"
    const send = tool({ name: "send", kind: "write", once: (id) => id }, () => void writeSync(1, "ACK"))
    await lookup("none")
    writeSync(1, "ACK")
    for (let i = 0; i < 10; i++) {
      await send(i)
      writeSync(1, "ACK")
      await withTask("k" + i, () => {})
      writeSync(1, "ACK")
    }`
  const strace = ["-f", "-y", "--seccomp-bpf", "-e", "trace=write,fsync,fdatasync", "-o", trace]
  execFileSync("strace", [...strace, process.execPath, "--input-type=module", "-e", script], {
    cwd: root,
    env: { ...process.env, REPRISE_DATA_DIR: newFolder() },
  })
  const beforeEach = readFileSync(trace, "utf8").split('"ACK"').slice(1, -1)
  expect(beforeEach.map((calls) => /sync\(\d+<.*pg_wal\/[0-9A-F]{24}>/.test(calls))).toEqual(Array(30).fill(true))
})
