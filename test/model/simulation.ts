// Runs random programs on several engines at once. Every tool and every instruction stops at a gate, and a seeded
// scheduler opens one gate at a time, so the seed decides the interleaving.
import { setTimeout as sleep } from "node:timers/promises"
import { seeded } from "../chaos/random.ts"
import { controls } from "./controls.ts"
import { interpreter } from "./interpreter.ts"
import { Oracle } from "./oracle/index.ts"
import { CALLERS, CELLS, programs } from "./programs.ts"
import { defineTools, MINUTE, WRITE_FORMS } from "./tools.ts"

const ENGINES = 2
const ACTORS = 3
/** Idle turns, about five seconds in all, after which a call counts as hanging. */
const PATIENCE = 100
/** Past the second of polling, the cache's 5 minutes, a tool's own 10, and a task's 12 hours. */
const WAITS = [2000, 2000, 3 * MINUTE, 7 * MINUTE, 7 * MINUTE, 7 * 60 * MINUTE]
/** Receipts last 30 days, and the oracle never forgets one. */
const LONGEST = 20 * 24 * 60 * MINUTE
const EXPECTED = /^(planned|refused|timeout|TaskBusy|WriteInDoubt|IdempotencyConflict|LeaseLost)$/

export async function simulate(store, seed, moves, plan = false) {
  const random = seeded(seed)
  const { chance, pick, below, weighted } = random
  const { tasks, next, leaning } = programs(random, seed)
  const control = controls(store)
  const { namespace } = store
  const oracle = new Oracle()
  const log = []
  const seen = new Set()
  const doubts = new Map()
  let gates = []
  let actors = []
  let serial = 0
  let day = 0
  let isCalm = false
  const leans = (name) => leaning.name === name && !isCalm

  /** Resolves to whether the scheduler wants a failure here. */
  const gate = (call) => new Promise((open) => gates.push({ call, open }))
  /** Part of a business key, which would otherwise be settled early and never be fought over again. */
  const period = () => (leans("retried") ? `@${oracle.tick >> 4}` : "")
  const perform = interpreter({
    oracle,
    gate,
    random,
    log,
    doubts,
    period,
    plan,
    count: (name) => seen.add(name),
    today: () => day,
  })

  function startEngine() {
    const api = store.engine({ lease: "1 hour", timeout: "1 minute", connections: 2 })
    control.watch(api)
    return { api, tools: defineTools(api, oracle, gate), number: ++serial }
  }
  const engines = Array.from({ length: ENGINES }, startEngine)
  // The planner is loaded on first use, which the scheduler would take for an engine at rest.
  if (plan) await engines[0].api.withTask("load the planner", () => {}, { plan })

  function launch(instruction, caller = chance(leans("callers") ? 0.5 : 0.9) ? CALLERS[0] : CALLERS[1]) {
    const actor = { actor: ++serial, caller, engine: pick(engines) }
    actors.push(actor)
    return perform(actor, instruction, 0)
      .catch((error) => oracle.require(EXPECTED.test(error._tag ?? error.message), error.stack, { label: "" }))
      .finally(() => (actors = actors.filter((other) => other !== actor)))
  }

  function openGate() {
    const index = below(gates.sort((a, b) => (a.call.label < b.call.label ? -1 : 1)).length)
    if (leans("crowded") && gates[index].call.space && chance(0.8)) return events.launch()
    const [{ open, call }] = gates.splice(index, 1)
    if (leans("fatal") && call.change && chance(0.7)) return events.crash(engines.indexOf(call.engine))
    open(!isCalm && chance(call.op === "read" ? 0.04 : leaning.failure))
  }

  const outside = (invalidate, engine) => async () => {
    const call = { engine, runs: [] }
    oracle.results.changed(call, pick(CELLS))
    log.push(`  ${call.change.cell}`)
    await invalidate(call.change.cell)
    call.change.from = ++oracle.tick
  }

  const events = {
    launch: () => void (actors.length < (leans("crowded") ? 2 * ACTORS : ACTORS) && launch(next())),
    pass: () => (gates.length > 0 ? openGate() : events.launch()),
    newDay: () => day++,
    wait: async () => {
      const ms = Math.min(pick(WAITS), LONGEST - oracle.time)
      log.push(`  ${ms / MINUTE} minutes`)
      await control.wait(ms)
      oracle.time += ms
    },
    lapse: async () => {
      await control.lapse()
      oracle.writes.lapse()
    },
    crash: (index = below(ENGINES)) => {
      const dead = engines[index]
      log.push(`  engine ${dead.number} dies`)
      oracle.writes.crash(dead)
      gates = gates.filter(({ call }) => call.engine !== dead)
      actors = actors.filter(({ engine }) => engine !== dead)
      engines[index] = startEngine()
    },
    invalidate: () => {
      const by = pick(engines)
      return outside(by.api.invalidate, by)()
    },
    sql: outside((cell) => store.sql("select reprise.invalidate($1::text, $2::text)", [cell, pick([namespace, null])])),
    resolve: async () => {
      for (const [name, receipt] of doubts) {
        const { state, call } = oracle.writes.acts.get(name) ?? {}
        doubts.delete(name)
        if (state !== "doubt") continue
        const result = -++serial
        await pick(engines).api.resolve(receipt, call.change ? { outcome: "done", result } : { outcome: "retry" })
        oracle.writes.resolved(name, call.change ? "done" : "none", result)
      }
    },
  }
  const anyEvent = weighted(Object.entries(leaning.events).map(([name, weight]) => [weight, name]))

  for (let move = 0; move < moves && oracle.violations.length === 0; move++) {
    const name = anyEvent()
    if (name !== "pass" && name !== "launch") log.push(name)
    await events[name]()
    await control.quiet()
  }

  /** Lets every actor finish. One that waits on a timer has no gate open, so an idle moment is not yet the end. */
  async function drain(ending) {
    for (let idle = 0; actors.length > 0 && idle < PATIENCE; await control.quiet()) {
      idle = gates.length > 0 ? 0 : idle + 1
      if (gates.length > 0) openGate()
      else await sleep(idle)
    }
    oracle.require(actors.length === 0, "a call never ended", { label: "" })
    return actors.length === 0 ? ending : undefined
  }
  isCalm = true
  if (oracle.violations.length === 0) {
    await drain()
    await events.lapse()
    events.newDay()
    // An engine that never reused anything would pass so far. Left alone, a task must come to a whole replay.
    const isReplayable = ({ op, tool }) =>
      op === "write"
        ? WRITE_FORMS[tool].once === "task"
        : op === "step" || (op === "read" && tool !== "live" && tool !== "around")
    for (const { key, body } of tasks) {
      const alone = () => drain(launch({ op: "task", key, body: body.filter(isReplayable) }, CALLERS[0]))
      await alone()
      oracle.require((await alone())?.summary.outcome === "hit", "a task that was left alone was not replayed", {
        label: key,
      })
    }
  }
  return { violations: oracle.violations, log, seen }
}
