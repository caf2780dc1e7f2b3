// When a write may run, be skipped or be refused. An act is what a `once` write may do only once.
import { WRITE_FORMS } from "../tools.ts"

export class Writes {
  /** From an act's name to { state, identity, key, result, call }. The state is running, done, doubt or none. */
  acts = new Map()
  running = new Set()

  constructor(oracle) {
    this.oracle = oracle
  }

  /** A write is about to be called. Works out which act it is. */
  asked(call, args) {
    const { once, key, idempotent } = WRITE_FORMS[call.tool]
    const run = call.runs.at(-1)
    call.identity = JSON.stringify(key ? key(...args) : args)
    call.owner = once === "task" ? run?.key : undefined
    call.isLasting = typeof once === "function" || call.owner !== undefined
    call.isIdempotent = idempotent
    call.isGuarded = call.owner !== undefined && !key
    const scope = call.owner ?? (once && call.sessionId)
    if (typeof once === "function") call.act = `${call.tool} ${once(...args)}`
    else if (scope) call.act = `${call.tool} ${scope} ${call.identity}`
    run?.asked.add(call.act)
  }

  /** A step that holds a write has answered, and so the write counts as asked for. */
  replayed(call, act) {
    this.oracle.require(this.acts.get(act)?.state === "done", "a write was skipped with its step", call)
    call.runs.at(-1).asked.add(act)
  }

  /** Whether an earlier run of the task holds a receipt of this tool, which this run has not asked for again. */
  mayBeReworded(call) {
    const { asked } = call.runs.at(-1) ?? {}
    const isOutstanding = ([name, act]) =>
      act.call.tool === call.tool && act.call.owner === call.owner && act.state !== "none" && !asked.has(name)
    return call.isGuarded && [...this.acts].some(isOutstanding)
  }

  /** A write's tool has been entered. */
  began(call, key) {
    const require = (condition, rule) => this.oracle.require(condition, rule, call)
    call.ranLive = true
    this.running.add(call)
    if (!call.act) return
    const earlier = this.acts.get(call.act)
    const isRetry = earlier?.identity === call.identity && (earlier.state === "none" || earlier.state === "doubt")
    require(!earlier || earlier.state === "none" || (isRetry && call.isIdempotent), "a write was doubled")
    require(earlier?.state === "doubt" || !this.mayBeReworded(call), "a write ran again in other words")
    require(isRetry === (key === earlier?.key), "the idempotency key is not its act's own")
    require(!call.runs.some((run) => run.isFenced), "a replaced run wrote")
    const wasInDoubt = earlier?.state === "doubt"
    this.acts.set(call.act, { state: "running", identity: call.identity, key, call, wasInDoubt })
    if (call.isLasting) this.oracle.runs.pin(call)
  }

  settle(name, state, result) {
    Object.assign(this.acts.get(name), { state, result })
    if (state === "none") this.oracle.runs.unpin(name)
  }

  /** A write has returned or thrown, whether or not its tool ran. */
  ended(call, { result, error }) {
    if (call.change) call.change.from = ++this.oracle.tick
    const hasRun = this.running.delete(call)
    const act = this.acts.get(call.act)
    if (hasRun && act?.call === call) {
      const state = !error ? "done" : error.message === "refused" && !act.wasInDoubt ? "none" : "doubt"
      if (!act.isResolved || (act.state === "none" && !error)) this.settle(call.act, state, result)
    }
    if (hasRun) return
    const isSame = act?.identity === call.identity
    const isSettled = act?.state === "done" || act?.state === "doubt"
    const isJustified = {
      undefined: act?.state === "done" && isSame && act.result === result,
      WriteInDoubt: act?.state === "doubt" && isSame && !call.isIdempotent,
      IdempotencyConflict: isSettled ? !isSame : this.mayBeReworded(call),
      TaskBusy: act?.state === "running" || call.runs.some((run) => !run.holds),
      LeaseLost: call.runs.some((run) => run.hasLapsed),
    }[error && (error._tag ?? error.message)]
    this.oracle.require(isJustified, `a write was skipped (${error?._tag ?? error ?? "by a receipt"})`, call)
  }

  resolved(name, state, result) {
    this.settle(name, state, result)
    const act = this.acts.get(name)
    act.isResolved = true
    if (state === "done" && act.call.change) act.call.change.from ??= ++this.oracle.tick
  }

  /** Every holder has been silent for longer than its lease. */
  lapse() {
    for (const holder of [...this.oracle.runs.open, ...this.running]) holder.hasLapsed = true
    for (const act of this.acts.values()) if (act.state === "running") act.state = "doubt"
  }

  crash(engine) {
    for (const { change, engine: owner } of this.running)
      if (owner === engine && change?.isAnnounced) change.from = ++this.oracle.tick
  }
}
