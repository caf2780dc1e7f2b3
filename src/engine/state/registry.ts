// Which tools exist, and at which version. A recording is judged by this before any of its tools has been called.
import { randomUUID } from "node:crypto"
import { BoundedMap } from "../../values/bounded.ts"
import type { Definition } from "../rules/definition.ts"
import { type Tools, toolOf } from "../rules/judge.ts"

/** Tools that are made per request have a lineage per user, so the oldest are forgotten. */
const CAPACITY = 20_000

export class Registry implements Tools {
  private readonly latest = new BoundedMap<string, Definition>(CAPACITY)
  private readonly versions = new BoundedMap<string, string>(CAPACITY)
  private readonly admitted = new WeakMap<Definition, string>()

  note(definition: Definition): void {
    this.latest.set(definition.name, definition)
    this.versions.set(definition.lineage, definition.version)
  }

  /**
   * False for a second tool of one name that has no partition, because the two would share their results. A layer's tool
   * may be built again, and then gets results of its own. The receipts of a business key cannot be kept apart like that.
   */
  admit(definition: Definition): boolean {
    if (this.admitted.has(definition)) return true
    const earlier = definition.partitioning ? undefined : this.latest.get(definition.name)
    if (earlier && !(earlier.isRebuilt && definition.isRebuilt && typeof definition.once !== "function")) return false
    this.admitted.set(definition, earlier ? randomUUID() : "")
    this.note(definition)
    return true
  }

  /** What sets a tool's cached results apart from those of its layer's other builds. It is empty for the first. */
  buildOf(definition: Definition): string {
    return (definition.isRebuilt && this.admitted.get(definition)) || ""
  }

  /** A tool joins whichever scope calls it, so one that this engine has not met yet may be known to the process. */
  find(name: string): Definition | undefined {
    return this.latest.get(name) ?? everyTool.latest.get(name)
  }

  /** Whether a result of this version is still wanted. One of a tool that is not defined here is. */
  isCurrent(lineage: string, version: string): boolean {
    const current =
      this.versions.get(lineage) ?? everyTool.versions.get(lineage) ?? this.find(toolOf(lineage))?.version ?? version
    return current === version
  }
}

export const everyTool: Registry = new Registry()
