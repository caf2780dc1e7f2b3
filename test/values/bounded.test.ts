import { expect, test } from "vitest"
import { BoundedMap } from "../../src/values/bounded.ts"

test("it forgets what was used least recently, by weight", () => {
  const map = new BoundedMap(10)
  map.set("a", 1, 4)
  map.set("b", 2, 4)
  map.get("a")
  expect([map.hasRoomFor(2), map.hasRoomFor(3)]).toEqual([true, false])
  map.set("c", 3, 4)
  expect(["a", "b", "c"].map((key) => map.get(key))).toEqual([1, undefined, 3])
})

test("a value that has grown counts with its new weight, and one that is too heavy is kept alone", () => {
  const map = new BoundedMap(10)
  const growing = {}
  map.set("other", 1)
  map.set("growing", growing)
  map.set("growing", growing, 50)
  expect([map.get("other"), map.get("growing")]).toEqual([undefined, growing])
})
