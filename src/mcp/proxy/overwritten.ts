// Which of a connection's `once: "session"` writes a later write may have undone. A repeat of such a call could be a
// retry or a new act, as when a setting goes on, off and on again. Its receipt would report a change that is gone.
import { overlap } from "../../values/spaces.ts"

export class Overwritten {
  /** The calls whose effect still stands, each with the key spaces in which a write could undo it. */
  private readonly standing = new Map<string, readonly string[]>()
  private readonly undone = new Set<string>()

  has(call: string): boolean {
    return this.undone.has(call)
  }

  /** For every write that is sent to the server. */
  noteWrite(written: readonly string[]): void {
    for (const [call, spaces] of this.standing) {
      if (!spaces.some((space) => written.some((other) => overlap(space, other)))) continue
      this.standing.delete(call)
      this.undone.add(call)
    }
  }

  watch(call: string, spaces: readonly string[]): void {
    this.undone.delete(call)
    this.standing.set(call, spaces)
  }
}
