import { expect, test } from "vitest"
import { Memories } from "../../src/engine/state/memories.ts"
import { limits } from "../../src/values/limits.ts"

const third = { text: "x".repeat(limits.sessionBytes / 3 - 1000) }
const known = (memories, keys) => [...keys].filter((key) => memories.find(key)).join("")

test("a full session forgets the call that was used longest ago", () => {
  const memories = new Memories()
  for (const key of "abc") memories.use(key, third)
  memories.use("a")
  memories.use("d", third)
  expect(known(memories, "abcd")).toBe("acd")
  for (const key of "cbe") memories.use(key, third)
  expect(known(memories, "abcde")).toBe("bce")
})

test("a result that is larger than the session's memory is kept alone", () => {
  const memories = new Memories()
  memories.use("a", third)
  memories.use("b", { text: third.text.repeat(4) })
  expect(known(memories, "ab")).toBe("b")
  memories.use("c", third)
  expect(known(memories, "abc")).toBe("c")
})
