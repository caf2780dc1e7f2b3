// Which tools exist, and at which version. A recording is judged by this before any of its tools has been called.
import { randomUUID } from "node:crypto"
import { BoundedMap } from "../../values/bounded.ts"
import { type Definition, isCacheable } from "../rules/definition.ts"
import { type Tools, toolOf } from "../rules/judge.ts"

/** Tools that are made per request have a lineage per user, so the oldest are forgotten. */
const CAPACITY = 20_000

export class Registry implements Tools {
  private readonly latest = new BoundedMap<string, Definition>(CAPACITY)
  private readonly versions = new BoundedMap<string, string>(CAPACITY)
  private readonly admitted = new WeakMap<Definition, string>()
  /** False where the copies of a name may act for different callers. */
  private readonly only = new BoundedMap<string, Definition | false>(CAPACITY)
  private readonly reads = new BoundedMap<string, boolean>(CAPACITY)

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

  /** A tool has been defined. Two copies are alike if both are shared, or have one fixed partition. */
  noteCopy(definition: Definition, isInScope: boolean): void {
    const { name, lineage, partitioning } = definition
    const earlier = this.only.get(name)
    this.reads.set(name, isCacheable(definition.kind) && this.reads.get(name) !== false)
    const isFixed = partitioning?.by === "shared" || partitioning?.by === "fixed"
    const isAlike = isFixed && earlier && earlier.lineage === lineage && earlier.partitioning?.by === partitioning.by
    this.only.set(name, !isInScope && (earlier === undefined || isAlike) ? definition : false)
  }

  /** Whether this name has been defined, and never as a write. */
  isRead(name: string): boolean {
    return this.reads.get(name) ?? everyTool.reads.get(name) ?? false
  }

  /** The tool of this name that any task would call, if there is just one. */
  findOnly(name: string): Definition | undefined {
    const own = this.only.get(name)
    return (own === undefined ? everyTool.only.get(name) : own) || undefined
  }

  /** Whether this is the tool's current version. For a tool that this process does not define, any version counts as current. */
  isCurrent(lineage: string, version: string): boolean {
    const current =
      this.versions.get(lineage) ?? everyTool.versions.get(lineage) ?? this.find(toolOf(lineage))?.version ?? version
    return current === version
  }
}

export const everyTool: Registry = new Registry()
