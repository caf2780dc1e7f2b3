// Carries out a program through the public API, and tells the oracle all that it does and sees.
import { taskKeyFor } from "reprise"
import { ITEMS } from "./programs.ts"
import { current, TTLS } from "./tools.ts"

/** What a call takes from the one around it. Its `words` are the results that the program has in hand. */
const INHERITED = "actor caller engine runs scopes words day session sessionId item isItemKnown".split(" ")

export function interpreter({ oracle, gate, random, log, count, doubts, today, period, plan }) {
  const { results, writes, runs } = oracle

  async function answer(call, pending) {
    const id = await pending
    log.push(`got ${id} ${call.label}`)
    results.saw(call, id)
    call.words.push(id)
  }

  function step(call) {
    const { name, item, hasInputs, ttl } = call
    const run = call.runs.at(-1)
    call.text = call.words.join()
    run.names.push(name)
    const work = async () => {
      const result = results.begin(call, { tool: name, sharing: "scope", ttl: TTLS[ttl] })
      await gate(call)
      if (call.write) result.act = await perform(call, call.write, "inside")
      return results.finish(result)
    }
    const options = { ...(hasInputs && { inputs: [item ?? null, call.text] }), ...(ttl && { ttl: `${TTLS[ttl]}ms` }) }
    return answer(call, run.task.step(name, work, options))
  }

  async function write(call) {
    const { tool, cell, declares, item = "" } = call
    const isContended = period() !== "" && tool === "idempotentBusiness"
    const args = isContended
      ? [cell, "cell", "", period()]
      : [cell, declares, call.isWorded ? call.words.join() : "", item]
    writes.asked(call, args)
    log.push(`asks ${call.act} ${call.label}`)
    // Outside a scope nothing can limit the wait for a write that is running, and the scheduler cannot see that wait.
    if (!call.sessionId && writes.acts.get(call.act)?.state === "running") return
    const ending = await call.engine.tools[tool](...args).then(
      (result) => ({ result }),
      (error) => ({ error }),
    )
    writes.ended(call, ending)
    if (!call.ranLive) count(ending.error?._tag ?? "receipt")
    if (ending.error?._tag === "WriteInDoubt") doubts.set(call.act, ending.error.receipt)
    if (ending.error && !call.isCaught) throw ending.error
    return call.act
  }

  /** Most keys name their caller. Under one that does not, only a partition keeps two callers' results apart. */
  async function task(call) {
    const { path, label, start, caller } = call
    const key = `${call.key} of ${call.isForTeam ? "the team" : call.caller} on day ${call.day}`
    const run = { key, path, label, start, caller, horizon: start, mode: call.mode ?? call.runs.at(-1)?.mode }
    const body = async (task) => {
      Object.assign(run, { task, holds: !task.cached })
      log.push(`enter ${key}${task.cached ? ", cached" : ""} ${label}`)
      runs.entered(run)
      const inner = { ...call, runs: [...call.runs, run], scopes: [...call.scopes, key], sessionId: task.id, words: [] }
      await sequence(inner)
      if (await gate(call)) throw new Error("planned")
      return inner.words
    }
    try {
      const words = await call.engine.api.withTask(plan ? taskKeyFor(call.key, key) : key, body, {
        wait: 0,
        plan,
        ...(call.mode && { mode: call.mode }),
      })
      call.words.push(...words)
    } finally {
      if (run.task) {
        run.summary = await run.task.ended
        log.push(`leave ${key}, ${run.summary.outcome}, recorded: ${run.summary.recorded} ${label}`)
        runs.left(run, run.summary)
        count(run.summary.outcome)
        for (const { source, ahead } of run.task.steps) count(ahead ? "ahead" : source)
      }
    }
    return run
  }

  function session(call) {
    const body = ({ id }) => sequence({ ...call, sessionId: id, scopes: [id], session: { answers: [] } })
    return call.engine.api.withSession(body, { wait: 0, ...(call.id && { id: `${call.id} of ${call.caller}` }) })
  }

  /** Runs each branch with its own words, and waits for all of them even if one fails. */
  async function fork(call, branches) {
    const words = branches.map(() => [...call.words])
    const endings = await Promise.allSettled(branches.map((branch, index) => branch(words[index])))
    for (const { reason } of endings) if (reason) throw reason
    call.words.push(...words.flatMap((own) => own.slice(call.words.length)).sort((a, b) => a - b))
  }

  /** The gate before each instruction is the branches' random delay. */
  async function each(call) {
    const number = call.isDerived ? (call.words.at(-1) ?? 0) : random.below(6)
    const count = call.isDerived ? 1 + (number % 2) : 2 + (number % 2)
    const items = [...ITEMS, ...ITEMS].slice(number % ITEMS.length).slice(0, count)
    const isItemKnown = call.isDerived && !call.isParallel
    const branches = items.map(
      (item) => (words) => sequence({ ...call, item, isItemKnown, words, path: `${call.path}${item}` }),
    )
    if (call.isParallel) return fork(call, branches)
    for (const branch of branches) await fork(call, [branch])
  }

  const operations = {
    read: (call) => answer(call, call.engine.tools[call.tool](call.space)),
    all: (call) =>
      fork(
        call,
        call.body.map((read, index) => (words) => perform({ ...call, words }, read, index)),
      ),
    step,
    write,
    task,
    session,
    each,
  }

  async function perform(around, instruction, position) {
    const path = `${around.path ?? ""}.${position}`
    const label = `${around.caller} ${around.actor}${path} ${JSON.stringify({ ...instruction, body: undefined })}`
    const inherited = INHERITED.flatMap((field) => (field in around ? [[field, around[field]]] : []))
    const call = { runs: [], scopes: [], words: [], day: today(), ...Object.fromEntries(inherited), ...instruction }
    const { runs, engine } = call
    Object.assign(call, { path, label, start: ++oracle.tick, time: oracle.time, horizon: runs.at(-1)?.horizon })
    log.push(`start ${label} on engine ${engine.number}`)
    try {
      return await current.run(call, operations[call.op], call)
    } catch (error) {
      log.push(`${error._tag ?? error.message} ${label}`)
      throw error
    } finally {
      log.push(`end ${label} ${call.ranLive ? "live" : ""}`)
      if (call.ranLive && runs.length > 0) runs.at(-1).horizon = ++oracle.tick
    }
  }

  async function sequence(scope) {
    for (const [position, instruction] of scope.body.entries()) {
      await gate({ engine: scope.engine, label: `${scope.label} before ${scope.path}.${position}` })
      await perform(scope, instruction, position)
    }
  }

  return perform
}
