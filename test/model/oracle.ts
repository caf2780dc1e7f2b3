// The rules, kept in memory and knowing nothing of stamps, marks or SQL. Each method is told of one thing that a client
// did or saw, and notes what the rules forbid. A call's `runs` are the task runs around it, outermost first.

const overlaps = (a, b) => `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`)

export class Oracle {
  tick = 0
  violations = []
  /** Every effect on a cell, in order. One binds later reads once it has a `from`. */
  changes = []
  /** From the identity of a `once` write to { state, args, key, result, call }. */
  acts = new Map()
  /** From task key to act to what the task had seen before it. */
  pins = new Map()
  runs = new Set()
  writing = new Set()
  /** From the id of a result to when its tool returned it, and whether any client may be shown it. */
  results = new Map()

  require(condition, rule, call) {
    if (!condition) this.violations.push(`${rule}: ${call.label}`)
  }

  produce(fields) {
    const id = this.results.size
    this.results.set(id, { isPublic: false, at: Number.POSITIVE_INFINITY })
    return { id, ...fields }
  }

  pinsOf(key) {
    if (!this.pins.has(key)) this.pins.set(key, new Map())
    return this.pins.get(key)
  }

  /** Notes that a result has reached a caller. Outside a task that publishes it. */
  note({ runs, path }, result, isTop) {
    const known = this.results.get(result.id)
    known.at = Math.min(known.at, ++this.tick)
    if (runs.length === 0) known.isPublic = true
    for (const run of runs) run.seen.push({ path: isTop && path.slice(run.path.length), id: result.id })
  }

  /** A read or a one-off has answered. */
  saw(call, result) {
    const { runs, path, start, engine } = call
    const handed = runs.flatMap((run) => run.handed.filter((seen) => seen.path === path.slice(run.path.length)))
    const pinned = runs.flatMap((run) => [...run.handed, ...[...this.pinsOf(run.key).values()].flat()])
    const isPinned = ({ id }) => pinned.some((seen) => seen.id === id)
    if (handed.length > 0)
      this.require(
        handed.some(({ id }) => id === result.id),
        "a retry was not handed what led to its write",
        call,
      )

    const { isPublic, at } = this.results.get(result.id)
    const isOwn = runs.some((run) => run.seen.some(({ id }) => id === result.id))
    this.require(isPublic || isOwn || at > start || isPinned(result), "an uncommitted result was served", call)

    const run = runs.at(-1)
    for (const part of isPinned(result) ? [] : (result.parts ?? [result])) {
      const missed = this.changes.slice(part.version).filter((change) => {
        const horizon = !run || change.call.engine === engine ? start : call.horizon
        // A replay is shown what its task saw before its own write, but a run that has just made the write is not.
        const isExcused = change.call.isLasting && change.call.runs.some((own) => own.key === run?.key && own !== run)
        return part.space && overlaps(part.space, change.cell) && change.from < horizon && !isExcused
      })
      this.require(missed.length === 0 || isPinned(part), "a stale read", call)
    }
    for (const part of result.parts ?? []) this.note(call, part, false)
    this.note(call, result, true)
  }

  changed(call, cell) {
    call.change = { cell, call, isAnnounced: !call.hasLapsed }
    this.changes.push(call.change)
  }

  /** A write's tool has been entered. */
  began(call, key) {
    this.writing.add(call)
    if (!call.act) return
    const earlier = this.acts.get(call.act)
    const isRetry = earlier?.args === call.args && (earlier.state === "none" || earlier.state === "doubt")
    const mayRun = !earlier || earlier.state === "none" || (isRetry && call.isIdempotent)
    this.require(mayRun, "a write was doubled", call)
    this.require(isRetry === (key === earlier?.key), "the idempotency key is not its act's own", call)
    this.require(!call.runs.some((run) => run.isFenced), "a replaced run wrote", call)
    this.acts.set(call.act, { state: "running", args: call.args, key, call, wasInDoubt: earlier?.state === "doubt" })
    if (call.isLasting) for (const run of call.runs) this.pinsOf(run.key).set(call.act, [...run.seen])
  }

  settle(name, state, result) {
    Object.assign(this.acts.get(name), { state, result })
    if (state === "none") for (const pins of this.pins.values()) pins.delete(name)
  }

  /** A write has returned or thrown, whether or not its tool ran. */
  ended(call, { result, error }) {
    if (call.change) call.change.from = ++this.tick
    const hasRun = this.writing.delete(call)
    const act = this.acts.get(call.act)
    if (hasRun && act?.call === call) {
      const state = !error ? "done" : error.message === "refused" && !act.wasInDoubt ? "none" : "doubt"
      if (!act.isResolved || (act.state === "none" && !error)) this.settle(call.act, state, result)
    }
    if (hasRun) return
    const isSame = act?.args === call.args
    const isJustified = {
      undefined: act?.state === "done" && isSame && act.result === result,
      WriteInDoubt: act?.state === "doubt" && isSame && !call.isIdempotent,
      IdempotencyConflict: (act?.state === "done" || act?.state === "doubt") && !isSame,
      TaskBusy: act?.state === "running" || call.runs.some((run) => !run.holds),
      LeaseLost: call.runs.some((run) => run.hasLapsed),
    }[error && (error._tag ?? error.message)]
    this.require(isJustified, `a write was skipped (${error?._tag ?? error ?? "by a receipt"})`, call)
  }

  resolved(name, state, result) {
    this.settle(name, state, result)
    const act = this.acts.get(name)
    act.isResolved = true
    if (state === "done" && act.call.change) act.call.change.from ??= ++this.tick
  }

  /** A task's body has started. Unless it is cached, the run holds the task. */
  entered(run) {
    if (run.mode === "refresh") this.pins.delete(run.key)
    run.handed = [...this.pinsOf(run.key).values()].flat()
    for (const other of this.runs)
      if (run.holds && other.holds && other.key === run.key) {
        this.require(other.hasLapsed, "two runs of one task are live", run)
        other.isFenced = true
      }
    this.runs.add(run)
  }

  left(run, { recorded, outcome }) {
    this.runs.delete(run)
    this.require(!(recorded && outcome === "failed"), "a failed run was recorded", run)
    this.require(!(recorded && run.isFenced), "a replaced run was recorded", run)
    this.require(recorded || outcome === "failed" || run.hasLapsed || !run.holds, "a clean run was lost", run)
    if (!recorded) return
    for (const { id } of run.seen) this.results.get(id).isPublic = true
    if (!run.holds && outcome === "hit") return
    const pins = this.pinsOf(run.key)
    for (const name of pins.keys()) if (this.acts.get(name)?.state !== "doubt") pins.delete(name)
    for (const [name, { state, call }] of this.acts) {
      const asked = run.asked.filter(({ tool }) => tool === call.tool)
      const isReplaced = call.owner === run.key && asked.length > 0 && !asked.some(({ act }) => act === name)
      if (state === "done" && isReplaced) this.acts.delete(name)
    }
  }

  /** Every holder has been silent for longer than its lease. */
  lapse() {
    for (const holder of [...this.runs, ...this.writing]) holder.hasLapsed = true
    for (const act of this.acts.values()) if (act.state === "running") act.state = "doubt"
  }

  crash(engine) {
    for (const { change, engine: owner } of this.writing)
      if (owner === engine && change?.isAnnounced) change.from = ++this.tick
  }
}
