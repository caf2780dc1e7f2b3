// The server's data can change outside any call: the server announces a change, restarts, or finishes a write late.
// Nothing says which reads such a change touches, so it outdates all reads of the server.
import * as Effect from "effect/Effect"
import { markOutside } from "../../engine/index.ts"
import { toPromise } from "../../promise/bridge.ts"
import type { Setup } from "./setup.ts"
import { rootSpace } from "./spaces.ts"

export class Changes {
  private readonly setup: Setup
  private latest: Promise<void> | undefined
  /** A mark that waits for the one before it. It covers every change until it starts, so a flood costs few statements. */
  private waiting: Promise<void> | undefined

  constructor(setup: Setup) {
    this.setup = setup
  }

  /** While this is true, no stored result may be served. */
  get isUnmarked(): boolean {
    return this.latest !== undefined
  }

  /** Never rejects. In an outage the engine keeps the mark, and stores it later. */
  outdateAll(source: string): Promise<void> {
    const { engine, namespace, identity, repeats } = this.setup
    repeats.writes++
    if (this.waiting) return this.waiting
    const mark = () => markOutside(engine, namespace, [rootSpace(identity)], `${identity.name}: ${source}`)
    const marked: Promise<void> = Promise.resolve(this.latest).then(async () => {
      this.waiting = undefined
      await toPromise(() => Effect.ignoreCause(Effect.suspend(mark)))
      if (this.latest === marked) this.latest = undefined
    })
    this.latest = this.waiting = marked
    return marked
  }
}
