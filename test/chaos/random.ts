// Seeded choices, for the chaos run and the model test.
import { createHash } from "node:crypto"

export function seeded(seed) {
  let block = Buffer.alloc(0)
  let blocks = 0
  const next = () => {
    if (block.length === 0) block = createHash("sha512").update(`${seed}/${blocks++}`).digest()
    const fraction = block.readUInt32LE() / 2 ** 32
    block = block.subarray(4)
    return fraction
  }
  const below = (limit) => Math.floor(next() * limit)
  const pick = (list) => list[below(list.length)]
  return {
    below,
    pick,
    chance: (probability) => next() < probability,
    /** From [whole weight, value] pairs to a function that draws a value. */
    weighted: (pairs) => {
      const lots = pairs.flatMap(([weight, value]) => Array.from({ length: weight }, () => value))
      return () => pick(lots)
    },
  }
}
