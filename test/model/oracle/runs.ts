// Runs of tasks: one is live at a time, only a clean one is recorded, and a retry is handed what led to a `once` write.

export class Runs {
  open = new Set()
  /** From task key to act to what the task had seen before it. */
  pins = new Map()

  constructor(oracle) {
    this.oracle = oracle
  }

  pinsOf(key) {
    if (!this.pins.has(key)) this.pins.set(key, new Map())
    return this.pins.get(key)
  }

  /** Whether another run saw this result before a write. A run that takes its lease late is handed those too. */
  isPinned({ runs }, result) {
    const pinned = runs.flatMap((run) => [
      ...run.handed,
      ...[...this.pinsOf(run.key).values()].flat().filter((seen) => seen.run !== run),
    ])
    return pinned.some((seen) => seen.result === result || seen.result.parts.includes(result))
  }

  pin(call) {
    for (const run of call.runs) this.pinsOf(run.key).set(call.act, [...run.seen])
  }

  unpin(act) {
    for (const pins of this.pins.values()) pins.delete(act)
  }

  saw(call, result) {
    for (const run of call.runs) {
      const path = call.path.slice(run.path.length)
      const handed = run.handed.filter((seen) => seen.path === path && seen.isBinding)
      const hasOneCaller = run.handed.every((seen) => seen.run.caller === run.caller)
      if (handed.length > 0 && hasOneCaller && !call.runs.some(({ mode }) => mode === "refresh"))
        this.oracle.require(
          handed.some((seen) => seen.result === result),
          "a retry was not handed what led to its write",
          call,
        )
      // A ttl of its own still holds, a step in a loop or with a write may run again, and `around` is never reused. Each of these
      // changes what comes after it.
      run.isSteady &&=
        call.item === undefined &&
        call.tool !== "around" &&
        !result.act &&
        [result, ...result.parts].every(({ ttl }) => ttl === undefined)
      run.seen.push({ run, path, result, isBinding: run.isSteady })
    }
  }

  /** A task's body has started. Unless it is cached, the run holds the task. */
  entered(run) {
    if (run.mode === "refresh") this.pins.delete(run.key)
    Object.assign(run, {
      handed: [...this.pinsOf(run.key).values()].flat(),
      seen: [],
      names: [],
      asked: new Set(),
      isSteady: true,
    })
    for (const other of this.open)
      if (run.holds && other.holds && other.key === run.key) {
        this.oracle.require(other.hasLapsed, "two runs of one task are live", run)
        other.isFenced = true
      }
    this.open.add(run)
  }

  left(run, { recorded, outcome }) {
    const require = (condition, rule) => this.oracle.require(condition, rule, run)
    this.open.delete(run)
    require(!(recorded && outcome === "failed"), "a failed run was recorded")
    require(!(recorded && run.isFenced), "a replaced run was recorded")
    require(recorded || outcome === "failed" || run.hasLapsed || !run.holds, "a clean run was lost")
    if (!recorded) return
    for (const { result } of run.seen) result.isRecorded = true
    if (!run.holds && outcome === "hit") return
    const pins = this.pinsOf(run.key)
    for (const act of pins.keys()) if (this.oracle.writes.acts.get(act)?.state !== "doubt") pins.delete(act)
  }
}
