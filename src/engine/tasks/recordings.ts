// The recordings that this engine has replayed lately. The store is still asked on every run whether the recording is
// the same and whether a write has outdated it; this only saves sending and parsing it again.
import type { StoredTask } from "../../store/store.ts"
import { BoundedMap } from "../../values/bounded.ts"
import { parsePlain } from "../../values/codec.ts"
import type { Recording } from "../model.ts"
import { parseRecording } from "../steps/rows.ts"

/** In characters of stored text. With the parsed values, that is about 32 MB of memory. */
const CAPACITY = 8_000_000
const LARGEST = CAPACITY / 4

export class Recordings {
  private readonly recent = new BoundedMap<string, Recording>(CAPACITY)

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
    if (recording?.isWhole && stored.lease === "none" && stored.steps.length <= LARGEST)
      this.recent.set(task, recording, stored.steps.length + 1000)
    return recording
  }
}
