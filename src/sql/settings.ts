// What queries have set on a connection that changes its answers, such as the role or the search path.
//
// A stored result does not say under which settings it was read. So a query on such a connection is not followed, and
// while a setting outlasts its transaction, this process is served no tracked read.
import { apart } from "../engine/index.ts"

/** Stands among the settings for a temporary table, which hides any other table of its name. */
export const TEMPORARY_TABLE = "a temporary table"

/** A setting with a dot can only be read with `current_setting`, which no step is followed through. */
const leavesAnswersAlone = [
  /\./,
  /^(enable_|jit|log_|max_parallel_|(default_)?transaction|session characteristics)/,
  /(_timeout|_mem|_cost)$/,
  /^(application_name|client_min_messages|constraint_exclusion|plan_cache_mode|synchronous_commit)$/,
]

const keptByResetAll = new Set(["role", "session_authorization", TEMPORARY_TABLE])

export class Settings {
  private readonly lasting = new Set<string>()
  /** Those that end with the transaction. */
  private readonly local = new Set<string>()

  /** One of them, if there are any. */
  get first(): string | undefined {
    return this.lasting.values().next().value ?? this.local.values().next().value
  }

  set(name: string, isLocal: boolean): void {
    if (leavesAnswersAlone.some((pattern) => pattern.test(name))) return
    if (isLocal) this.local.add(name)
    else this.lasting.add(name)
    this.announce()
  }

  /** Without a name, it is `reset all`. */
  reset(name: string | undefined): void {
    for (const each of this.lasting)
      if (name === undefined ? !keptByResetAll.has(each) : each === name) this.lasting.delete(each)
    this.announce()
  }

  /** A pool and a connection that is borrowed from it may each meet what was set through the other. */
  takeOn(other: Settings): void {
    for (const name of other.lasting) this.set(name, false)
  }

  endTransaction(): void {
    this.local.clear()
  }

  clear(): void {
    this.lasting.clear()
    this.announce()
  }

  private announce(): void {
    const [name] = this.lasting
    if (name === undefined) apart.delete(this)
    else apart.set(this, `${name} was set on a tracked connection. Set it in the client's options`)
  }
}
