// The Promise API with default settings, and one key space per step.
import { createEngine } from "reprise"
import { tenSteps } from "./steps.mjs"

export function open({ postgres }, work, variant) {
  const engine = createEngine({ databaseUrl: postgres, partition: variant === "shared reads" ? "shared" : undefined })
  let written = 0
  const read = engine.tool(
    { name: "read", kind: "read", ttl: "1 hour", reads: (key, n) => [`items/${key}-${n}`] },
    (_key, n) => work(n),
  )
  return {
    call: (key) => read(key, 0),
    task: (key) => engine.withTask(key, () => tenSteps((n) => read(key, n))),
    flush: engine.flush,
    // Once anything has been written, a look-up has to probe for each of its key spaces.
    async write() {
      for (let n = 0; n < 100; n++) await engine.invalidate(`items/other-${written++}`)
    },
  }
}
