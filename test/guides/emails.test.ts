// The samples that say which emails are sent, run as the manual has them.
import { taskKeyFor } from "reprise"
import { expect, test } from "vitest"
import { samples } from "../support/samples.ts"
import { describeOneStore } from "../support/stores.ts"

const AsyncFunction = (async () => {}).constructor
const PROMISE = /await (.*) \/\/ (sent|not sent|IdempotencyConflict)$/gm

describeOneStore("the manual's emails", (store) => {
  test.each(["concepts.md", "guarantees.md"])("in %s are sent, skipped or refused as it says", async (page) => {
    const promising = samples(page, "js").filter((sample) => sample.match(PROMISE))
    expect(promising.length).toBeGreaterThan(2)
    for (const [index, sample] of promising.entries()) {
      const { tool, withTask } = store.engine({ namespace: `${store.namespace}-${page}-${index}` })
      const happened = []
      let sent = 0
      async function observe(call) {
        const before = sent
        try {
          await call()
          happened.push(sent > before ? "sent" : "not sent")
        } catch (error) {
          happened.push(error.name)
        }
      }
      const given = { tool, withTask, taskKeyFor, sendMail: () => ++sent, observe }
      const program = sample.replace(PROMISE, "await observe(() => $1)")
      await AsyncFunction(...Object.keys(given), program)(...Object.values(given))
      expect(happened, sample).toEqual(Array.from(sample.matchAll(PROMISE), (match) => match[2]))
    }
  })
})
