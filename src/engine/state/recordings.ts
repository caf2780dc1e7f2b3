// The recordings that this engine has replayed lately. The store is still asked on every run whether the recording is
// the same and whether a write has outdated it; this only saves sending and parsing it again.
import type { StoredTask } from "../../store/tasks.ts"
import { BoundedMap } from "../../values/bounded.ts"
import { Recording } from "../rules/recording.ts"

/** In characters of stored text. */
const CAPACITY = 6_000_000
const LARGEST = CAPACITY / 4
const OVERHEAD = 1000
const REMEMBERED = 2000

export class Recordings {
  private readonly recent = new BoundedMap<string, Recording>(CAPACITY)
  /** A recording is kept from its second replay on. Most are replayed once, and keeping those would only cost time. */
  private readonly replayedOnce = new BoundedMap<string, true>(REMEMBERED)

  get(task: string): Recording | undefined {
    return this.recent.get(task)
  }

  /** `known` is the recording whose head the store was given. */
  read(task: string, stored: StoredTask, known: Recording | undefined): Recording | undefined {
    if (known && stored.head === known.head) return known
    const recording = Recording.decode(stored)
    if (!recording?.isWhole || stored.lease !== "none") return recording
    if (!known && !this.replayedOnce.get(task)) {
      this.replayedOnce.set(task, true)
      return recording
    }
    let size = OVERHEAD
    for (const { meta, args, value } of stored.steps) size += meta.length + args.length + value.length
    if (size <= LARGEST) this.recent.set(task, recording, size)
    return recording
  }
}
