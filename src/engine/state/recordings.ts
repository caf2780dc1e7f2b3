// The recordings that this engine has replayed lately. The store is still asked on every run whether the recording is
// the same and whether a write has outdated it; this only saves sending and parsing it again.
import type { StoredTask } from "../../store/tasks.ts"
import { BoundedMap } from "../../values/bounded.ts"
import { Recording } from "../rules/recording.ts"

/** In characters of stored text. */
const CAPACITY = 6_000_000
const LARGEST = CAPACITY / 4
const OVERHEAD = 1000
/** Once it is full. If each newcomer pushed one out, a round of tasks that does not fit would never find any of them. */
const ADMIT_EVERY = 16

export class Recordings {
  private readonly recent = new BoundedMap<string, Recording>(CAPACITY)
  private turnedAway = 0

  get(task: string): Recording | undefined {
    return this.recent.get(task)
  }

  /** `known` is the recording whose head the store was given. */
  read(task: string, stored: StoredTask, known: Recording | undefined): Recording | undefined {
    if (known && stored.head === known.head) return known
    const recording = Recording.decode(stored)
    if (!recording?.isWhole || stored.lease !== "none") return recording
    let size = OVERHEAD
    for (const { meta, args, value } of stored.steps) size += meta.length + args.length + value.length
    const isAdmitted = known || this.recent.hasRoomFor(size) || ++this.turnedAway % ADMIT_EVERY === 0
    if (size <= LARGEST && isAdmitted) this.recent.set(task, recording, size)
    return recording
  }
}
