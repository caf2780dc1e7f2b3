// The recordings that this engine has replayed lately. The store is still asked on every run whether the recording is
// the same and whether a write has outdated it; this only saves sending and parsing it again.
import type { StoredTask } from "../../store/openings.ts"
import { BoundedMap } from "../../values/bounded.ts"
import { parsePlain } from "../../values/codec.ts"
import type { Recording } from "../model.ts"
import { parseRecording } from "../steps/rows.ts"

/** In characters of stored text. With the parsed values, that is about 20 MB of memory. */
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

  /** `known` is the recording whose tag the store was given. */
  read(task: string, stored: StoredTask, known: Recording | undefined): Recording | undefined {
    if (known && stored.tag === known.tag) {
      // Parsed for keeping only on its second use, so that one that is replayed once pays nothing.
      if (!known.isParsed && this.recent.get(task) === known) {
        for (const step of known.bySlot.values())
          step.parsed = step.text === undefined ? undefined : parsePlain(step.text)
        known.isParsed = true
      }
      return known
    }
    const recording = parseRecording(stored)
    if (!recording?.isWhole || stored.lease !== "none") return recording
    let size = OVERHEAD
    for (const fields of stored.steps) for (const field of fields) size += field.length
    const isAdmitted = known || this.recent.hasRoomFor(size) || ++this.turnedAway % ADMIT_EVERY === 0
    if (size <= LARGEST && isAdmitted) this.recent.set(task, recording, size)
    return recording
  }
}
