// The latest writes of one engine, so that a replay sees them at once without asking the store after every step.
import { overlap, type Read } from "../../values/spaces.ts"

const KEPT = 256

export class WriteLog {
  private readonly ring: Array<{ readonly namespace: string; readonly spaces: readonly string[] }> = []
  #cursor = 0

  /** How many writes there have been. */
  get cursor(): number {
    return this.#cursor
  }

  /** An empty namespace stands for all of them. */
  add(namespace: string, spaces: readonly string[]): void {
    this.ring[this.#cursor++ % KEPT] = { namespace, spaces }
  }

  /** Whether a write since `cursor` may overlap the reads. True when the log no longer reaches back that far. */
  touched(cursor: number, namespace: string, reads: readonly Read[]): boolean {
    if (reads.length === 0) return false
    if (this.cursor - cursor > KEPT) return true
    for (let position = cursor; position < this.cursor; position++) {
      const write = this.ring[position % KEPT]
      if (
        (write?.namespace === namespace || write?.namespace === "") &&
        write.spaces.some((a) => reads.some(([b]) => overlap(a, b)))
      )
        return true
    }
    return false
  }
}
