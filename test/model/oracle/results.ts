// Which result a read or a step may be given: one that was made for it, is not outdated, and has not expired.
import { MINUTE } from "../tools.ts"

const CACHE_TTL = 5 * MINUTE
const TASK_TTL = 12 * 60 * MINUTE
const POLLS = 3

const overlaps = (a, b) => `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`)

export class Results {
  /** Programs see a result as its index in this list. */
  all = []
  /** Every effect on a cell, in order. One binds later reads once it has a `from`. */
  changes = []

  constructor(oracle) {
    this.oracle = oracle
  }

  /** A tool or a step has started to run for `call`. */
  begin(call, fields) {
    call.ranLive = true
    const result = { id: this.all.length, argument: fields.space, ...fields, call, changesSeen: this.changes.length }
    this.all.push(result)
    return result
  }

  finish(result, parts = []) {
    const { time } = this.oracle
    Object.assign(result, { parts: parts.map((id) => this.all[id]), finished: ++this.oracle.tick, time })
    return result.id
  }

  changed(call, cell) {
    call.change = { cell, call, isAnnounced: !call.hasLapsed }
    this.changes.push(call.change)
  }

  /** A read or a step has answered. */
  saw(call, id) {
    const result = this.all[id]
    const isPinned = (each) => this.oracle.runs.isPinned(call, each)
    if (result.call !== call) this.checkOwner(call, result, isPinned(result))
    for (const part of [result, ...result.parts]) {
      const isExcused = isPinned(result) || isPinned(part)
      if (part.sharing === "caller")
        this.oracle.require(part.call.caller === call.caller, "another partition's result was served", call)
      if (part.space && !isExcused) this.checkFresh(call, part)
      if (part.finished < call.start) this.checkAge(call, part, isExcused)
    }
    if (call.op === "read" && call.runs.length === 0 && call.session) this.checkPolling(call, result)
    if (result.act) this.oracle.writes.replayed(call, result.act)
    this.oracle.runs.saw(call, result)
  }

  checkOwner(call, result, isPinned) {
    const require = (condition, rule) => this.oracle.require(condition, rule, call)
    const maker = result.call
    require(result.tool === (call.tool ?? call.name) &&
      result.argument === call.space, "another call's result was served")
    if (result.sharing !== "scope") return
    const isInScope =
      call.scopes.length === 0 ? maker.scopes.length === 0 : maker.scopes.some((scope) => call.scopes.includes(scope))
    require(isInScope, "a result crossed a scope")
    const isPublished =
      maker.runs.length === 0 || result.isRecorded || maker.runs.some((run) => call.runs.includes(run))
    require(isPublished || isPinned || result.finished > call.start, "an uncommitted result was served")
    if (call.op !== "step") return
    // An attempt that ended before it used a name twice cannot be told from one that has no loop.
    const uses = maker.runs.at(-1).names.filter((name) => name === result.tool).length
    const looksSingle = uses === 1 && !call.hasInputs && isPinned && !call.isItemKnown
    require(maker.item === call.item || looksSingle, "a step was given another item's result")
    require(maker.text === call.text, "a step was given a result made from other results")
  }

  checkFresh(call, result) {
    const run = call.runs.at(-1)
    const missed = this.changes.slice(result.changesSeen).filter((change) => {
      const horizon = !run || change.call.engine === call.engine ? call.start : call.horizon
      // A replay is shown what its task saw before its own write, and so are the tasks inside it. A run that has just
      // made the write is not.
      const isReplayed = (own) => call.runs.some((around) => around.key === own.key && around !== own)
      const isOwn = change.call.isLasting && change.call.runs.some(isReplayed)
      return overlaps(result.space, change.cell) && change.from < horizon && !isOwn
    })
    this.oracle.require(missed.length === 0, "a stale read", call)
  }

  checkAge(call, result, isPinned) {
    const age = call.time - result.time
    const usual = call.scopes.length === 0 ? CACHE_TTL : TASK_TTL
    this.oracle.require(
      age < (result.ttl ?? (isPinned ? Number.POSITIVE_INFINITY : usual)),
      "an expired result was served",
      call,
    )
    const refreshing = call.runs.find(({ mode }) => mode === "refresh")
    if (refreshing) this.oracle.require(result.finished > refreshing.start, "a refresh reused a result", call)
  }

  checkPolling(call, result) {
    const answers = call.session.answers.filter((each) => each === result).length
    const isOld = call.time > result.time && result.ttl === undefined && result.tool !== "format"
    this.oracle.require(answers <= POLLS || !isOld, "a polled read did not run again", call)
    call.session.answers.push(result)
  }
}
