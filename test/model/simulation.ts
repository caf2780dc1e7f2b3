// Runs random programs on several engines at once. Every tool and every instruction stops at a gate, and a seeded
// scheduler opens one gate at a time, so the seed decides the interleaving.
import { AsyncLocalStorage } from "node:async_hooks"
import { setImmediate as nextTurn } from "node:timers/promises"
import { currentStep } from "reprise"
import { coreOf } from "../../src/promise/engine.ts"
import { seeded } from "../chaos/random.ts"
import { Oracle } from "./oracle.ts"
import { programs } from "./programs.ts"

const ENGINES = 2
const ACTORS = 3
const EXPECTED = /^(planned|refused|timeout|TaskBusy|WriteInDoubt|IdempotencyConflict|LeaseLost)$/
const current = new AsyncLocalStorage()

const forms = {
  every: { once: false },
  session: { once: "session" },
  task: { once: "task" },
  idempotent: { once: "task", idempotent: true },
  key: { once: (cell, _declares, _text, period) => cell + period },
  idempotentKey: { once: (cell, _declares, _text, period) => cell + period, idempotent: true },
}

export async function simulate(store, seed, moves) {
  const random = seeded(seed)
  const { chance, pick, below, weighted } = random
  const { tasks, cells, next, leaning } = programs(random, seed)
  const { isCrowded, isFatal, isRetried } = leaning
  const namespace = `${store.namespace}-${seed}`
  const oracle = new Oracle()
  const log = []
  const counts = {}
  const count = (name) => (counts[name] = (counts[name] ?? 0) + 1)
  const doubts = new Map()
  let gates = []
  let actors = []
  const statements = new Set()
  let serial = 0
  let isCalm = false
  /** Part of a business key, which would otherwise be settled early and never be fought over again. */
  const period = () => (isRetried ? `@${oracle.tick >> 4}` : "")

  /** Resolves to whether the scheduler wants a failure here. */
  const gate = (call) => new Promise((open) => gates.push({ call, open }))

  function startEngine() {
    const engine = store.engine({ namespace, lease: "1 hour", timeout: "1 minute", connections: 2 })
    const { database } = coreOf(engine).store
    const send = database.call.bind(database)
    database.call = (...args) => {
      const answer = send(...args).finally(() => statements.delete(answer))
      statements.add(answer)
      return answer
    }

    const reading = async (space) => {
      const call = current.getStore()
      call.ranLive = true
      const result = oracle.produce({ space, version: oracle.changes.length })
      if ((await gate(call)) && call.op === "get") throw new Error("planned")
      return result
    }
    const get = engine.tool({ name: "get", kind: "read", reads: (space) => [space] }, reading)
    const late = engine.tool({ name: "late", kind: "read", reads: [] }, async (space) => {
      const result = await reading(space)
      currentStep().reads(space)
      return result
    })
    const pair = engine.tool({ name: "pair", kind: "read", reads: [] }, async (space) => {
      const call = current.getStore()
      const parts = []
      for (const inner of [space, "b/1"]) {
        parts.push(await get(inner))
        oracle.note(call, parts.at(-1), false)
      }
      return oracle.produce({ parts })
    })
    const writing = async (cell, declares) => {
      const call = current.getStore()
      call.ranLive = true
      oracle.began(call, currentStep().idempotencyKey)
      if (declares === "late") await currentStep().writes(cell)
      if (await gate(call)) throw new Error("refused")
      oracle.changed(call, cell)
      if (await gate(call)) throw new Error("timeout")
      return ++serial
    }
    const writes = (cell, declares) => ({ cell: [cell], parent: [cell[0]], late: [] })[declares]
    const retryIf = (error) => error.message === "refused"
    const tools = Object.entries(forms).map(([name, form]) => [
      name,
      engine.tool({ name, kind: "write", writes, ...(form.once && { retryIf }), ...form }, writing),
    ])
    return { engine, get, late, pair, ...Object.fromEntries(tools) }
  }
  const engines = Array.from({ length: ENGINES }, startEngine)

  async function read(call, start) {
    const result = await start()
    oracle.saw(call, result)
    count(call.ranLive ? "live" : "reused")
    call.words.push(result.id)
  }

  async function write(call) {
    const { tool, cell, declares, runs, session, engine } = call
    const { once, idempotent } = forms[tool]
    const isContended = isRetried && typeof once === "function"
    const args = isContended
      ? [cell, "cell", "", period()]
      : [cell, declares, call.isWorded ? call.words.join() : "", ""]
    call.args = JSON.stringify(args)
    call.owner = once === "task" ? runs.at(-1)?.key : undefined
    call.isLasting = typeof once === "function" || call.owner !== undefined
    call.isIdempotent = idempotent
    const scope = call.owner ?? (once && session)
    call.act =
      typeof once === "function" ? `${tool} ${once(...args)}` : scope ? `${tool} ${scope} ${call.args}` : undefined
    runs.at(-1)?.asked.push(call)
    const ending = await engine[tool](...args).then(
      (result) => ({ result }),
      (error) => ({ error }),
    )
    oracle.ended(call, ending)
    if (!call.ranLive) count(ending.error?._tag ?? "receipt")
    if (ending.error?._tag === "WriteInDoubt") doubts.set(call.act, ending.error.receipt)
    if (ending.error && !call.isCaught) throw ending.error
    if (!ending.error) for (const outer of runs.slice(0, -1)) if (call.isLasting) outer.asked.push(call)
  }

  async function enter(call) {
    const { key, mode, path, label } = call
    const run = { key, mode, path, label, horizon: call.start, seen: [], asked: [] }
    const body = async (task) => {
      Object.assign(run, { task, holds: !task.cached })
      oracle.entered(run)
      await sequence({ ...call, runs: [...call.runs, run], session: task.id, words: [] }, call.words)
      if (await gate(call)) throw new Error("planned")
    }
    try {
      await call.engine.engine.withTask(key, body, { mode: mode ?? "auto", wait: 0 })
    } finally {
      if (run.task) {
        run.summary = await run.task.ended
        oracle.left(run, run.summary)
        count(run.summary.outcome)
        for (const { source } of run.task.steps) count(source)
      }
    }
    return run
  }

  const operations = {
    get: (call) => read(call, () => call.engine.get(call.space)),
    late: (call) => read(call, () => call.engine.late(call.space)),
    pair: (call) => read(call, () => call.engine.pair(call.space)),
    model: (call) =>
      read(call, () => call.runs.at(-1).task.step("model", () => ((call.ranLive = true), oracle.produce({})))),
    write,
    task: enter,
    all: async (call) => {
      const branches = call.body.map((step, i) => ({ ...call, words: [], step, i }))
      const endings = await Promise.allSettled(branches.map((branch) => perform(branch, branch.step, branch.i)))
      for (const { reason } of endings) if (reason) throw reason
      call.words.push(...branches.flatMap(({ words }) => words))
    },
    session: (call) =>
      call.engine.engine.withSession(({ id }) => sequence({ ...call, session: id }, []), { id: call.id, wait: 0 }),
  }

  async function perform({ actor, engine, runs, session, words, path: around }, instruction, position) {
    const path = `${around}.${position}`
    const { body: _, ...shown } = instruction
    const label = `actor ${actor}${path} ${JSON.stringify(shown)}`
    const call = { ...instruction, actor, engine, runs, session, words, path, label, start: ++oracle.tick }
    call.horizon = runs.at(-1)?.horizon
    log.push(`start ${label} on engine ${engines.indexOf(engine)}`)
    // Outside a scope nothing can limit the wait for a write that is running, and the scheduler cannot see that wait.
    const isBusy = oracle.acts.get(`${call.tool} ${call.cell}${period()}`)?.state === "running"
    if (!session && isBusy) return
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

  async function sequence(scope, words) {
    for (const [position, instruction] of scope.body.entries()) {
      await gate(scope)
      await perform(scope, instruction, position)
    }
    words.push(...scope.words)
  }

  function launch(instruction, engine = pick(engines)) {
    const actor = { engine }
    actors.push(actor)
    return perform({ actor: ++serial, engine, runs: [], words: [], path: "" }, instruction, 0)
      .catch((error) => oracle.require(EXPECTED.test(error._tag ?? error.message), error.stack, { label: "" }))
      .finally(() => (actors = actors.filter((other) => other !== actor)))
  }

  /** Until every actor is at a gate, or waits for one that is. */
  async function quiet() {
    for (let idle = 0; idle < 6; idle++) {
      await nextTurn()
      if (statements.size > 0) idle = 0
      await Promise.allSettled(statements)
    }
    gates.sort((a, b) => (a.call.label < b.call.label ? -1 : 1))
  }

  function openGate() {
    const index = below(gates.length)
    if (isCrowded && !isCalm && gates[index].call.space && chance(0.8)) return events.launch()
    const [{ open, call }] = gates.splice(index, 1)
    if (isFatal && !isCalm && call.change && chance(0.7)) return events.crash(engines.indexOf(call.engine))
    log.push(`pass ${call.label}`)
    open(!isCalm && chance(call.op === "get" ? 0.04 : isRetried ? 0.45 : 0.2))
  }

  async function lapse() {
    await store.sql("update reprise._leases set until = '2000-01-01' where until > '2001-01-01'")
    oracle.lapse()
  }

  const outside = (invalidate, engine) => async () => {
    const call = { engine, runs: [] }
    oracle.changed(call, pick(cells))
    await invalidate(call.change.cell)
    call.change.from = ++oracle.tick
  }

  const events = {
    launch: () => void (actors.length < (isCrowded ? 2 * ACTORS : ACTORS) && launch(next())),
    pass: () => (gates.length > 0 ? openGate() : events.launch()),
    lapse,
    crash: (index = below(ENGINES)) => {
      const dead = engines[index]
      oracle.crash(dead)
      gates = gates.filter(({ call }) => call.engine !== dead)
      actors = actors.filter(({ engine }) => engine !== dead)
      engines[index] = startEngine()
    },
    invalidate: () => {
      const by = pick(engines)
      return outside(by.engine.invalidate, by)()
    },
    sql: outside((cell) => store.sql("select reprise.invalidate($1::text, $2::text)", [cell, pick([namespace, null])])),
    resolve: async () => {
      for (const [name, receipt] of doubts) {
        const { state, call } = oracle.acts.get(name) ?? {}
        doubts.delete(name)
        if (state !== "doubt") continue
        const result = -++serial
        await pick(engines).engine.resolve(receipt, call.change ? { outcome: "done", result } : { outcome: "retry" })
        oracle.resolved(name, call.change ? "done" : "none", result)
      }
    },
  }
  const weights = {
    pass: 150,
    launch: 30,
    lapse: isRetried ? 20 : 5,
    crash: isCrowded ? 8 : 2,
    invalidate: 2,
    sql: 2,
    resolve: 3,
  }
  const anyEvent = weighted(Object.entries(weights).map(([name, weight]) => [weight, name]))

  for (let move = 0; move < moves && oracle.violations.length === 0; move++) {
    const name = anyEvent()
    if (name !== "pass" && name !== "launch") log.push(name)
    await events[name]()
    await quiet()
  }

  // An engine that never reused anything would pass so far. Left alone, a task must come to a whole replay.
  const drain = async (result) => {
    for (await quiet(); gates.length > 0; await quiet()) openGate()
    return result
  }
  isCalm = true
  await drain()
  await lapse()
  const isReplayable = ({ op, tool }) => op !== "task" && (op !== "write" || tool === "task" || tool === "idempotent")
  for (const task of tasks.filter(({ body }) => body.every(isReplayable))) {
    const runs = []
    for (let i = 0; i < 2; i++) runs.push(await drain(launch({ op: "task", ...task, key: `${task.key} alone` })))
    oracle.require(runs[1]?.summary.outcome === "hit", "a task that was left alone was not replayed", {
      label: task.key,
    })
  }
  oracle.require(actors.length === 0, "a call never ended", { label: "" })
  await Promise.all(engines.map(({ engine }) => engine.close()))
  return { violations: oracle.violations, log, counts }
}
