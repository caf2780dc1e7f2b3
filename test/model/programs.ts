// Random programs. A task keeps its program for a whole simulation, so that it can be replayed and retried.

export const CELLS = ["a/1", "a/2", "b/1"]
export const CALLERS = ["ann", "bob"]
export const ITEMS = ["x", "y", "z"]

const READS = ["get", "get", "late", "pair", "brief", "live", "mine", "theirs", "around", "format"]
const WRITES = [
  "every",
  "session",
  "task",
  "task",
  "idempotent",
  "keyed",
  "everyChange",
  "business",
  "idempotentBusiness",
]

/** How often an actor starts each kind of program, and how often a task's body holds each kind of instruction. */
const EVEN = {
  starts: { read: 4, every: 1, once: 2, session: 2, task: 8 },
  holds: { read: 8, step: 3, each: 2, all: 1, write: 4, task: 2 },
  events: { pass: 150, launch: 30, lapse: 4, crash: 2, invalidate: 2, sql: 2, resolve: 3, wait: 3, newDay: 1 },
  reads: READS,
  writes: WRITES,
  refresh: 0.08,
  failure: 0.15,
  /** Scales how often a step has inputs, a ttl or a write. */
  variety: 1,
}

/** Each seed leans one way, since races that need three things at once are rare in an even mix. */
const LEANINGS = {
  even: {},
  /** Many slow reads of one cell, so that writes overtake them and other callers try to join them. */
  crowded: { starts: { read: 12, every: 8, task: 1 }, events: { crash: 8 }, reads: ["get", "late", "pair"] },
  /** Writers that die just after their effect. */
  fatal: { starts: { read: 12, every: 3, once: 0, session: 0, task: 0 }, reads: ["get", "late", "pair"] },
  /** One act that is tried again and again. */
  retried: {
    starts: { read: 0, every: 0, task: 2 },
    holds: { write: 40 },
    events: { lapse: 20 },
    writes: ["idempotent", "idempotentBusiness"],
    refresh: 0.4,
    failure: 0.45,
  },
  /** Tasks whose writes are worded from results that expire, are outdated or are refreshed. */
  reworded: {
    starts: { read: 0, every: 2, once: 0, session: 0 },
    holds: { write: 10, each: 0 },
    events: { wait: 6 },
    reads: ["get", "get", "brief", "mine"],
    writes: ["task", "task", "idempotent", "keyed", "everyChange"],
    refresh: 0.15,
  },
  /** Steps of one name in loops and branches, with writes between them. */
  loops: {
    starts: { read: 0, every: 0, once: 0, session: 0 },
    holds: { read: 0, step: 0, all: 0, task: 1, each: 10, write: 1 },
    events: { newDay: 3 },
    reads: ["get"],
    variety: 0.3,
    writes: ["keyed", "everyChange"],
  },
  /** Reads that depend on who is calling. */
  callers: {
    starts: { every: 0, once: 0, session: 6 },
    holds: { write: 1 },
    reads: ["mine", "mine", "theirs", "around", "format"],
  },
  /** Few writes and much waiting, so that results live until they expire. */
  expiry: {
    starts: { every: 0, once: 0, session: 4 },
    holds: { read: 4, step: 6, write: 3, each: 0 },
    events: { wait: 12, invalidate: 0, sql: 0 },
    variety: 0.3,
    failure: 0.25,
    reads: ["get", "brief", "brief", "live", "pair"],
    writes: ["keyed"],
  },
}

export const leaningNames = Object.keys(LEANINGS)

export function programs({ below, chance, pick, weighted }, seed) {
  const name = leaningNames[seed % leaningNames.length]
  const leaning = { name, ...EVEN, ...LEANINGS[name] }
  for (const table of ["starts", "holds", "events"]) leaning[table] = { ...EVEN[table], ...leaning[table] }
  const oneOf = (weights, makers) => weighted(Object.entries(makers).map(([kind, make]) => [weights[kind], make]))()()
  const some = (most, make) => Array.from({ length: 1 + below(most) }, make)
  let names = 0

  const cell = () => (chance(name === "crowded" || name === "retried" ? 0.9 : 0.4) ? CELLS[0] : pick(CELLS))
  const read = () => ({ op: "read", tool: pick(leaning.reads), space: chance(0.2) ? "a" : cell() })
  const write = (tool = pick(leaning.writes)) => ({
    op: "write",
    tool,
    cell: cell(),
    /** How it declares what it changes: the cell, its parent, or only once it runs. */
    declares: pick(["cell", "cell", "parent", "late"]),
    /** Its text is fixed, or made of everything that the program has seen, as a model's would be. */
    isWorded: chance(0.6),
    isCaught: chance(0.3),
  })
  const step = () => ({
    op: "step",
    name: `step ${++names}`,
    hasInputs: chance(0.4 * leaning.variety),
    write: chance(0.15 * leaning.variety) ? { ...write(pick(["task", "keyed"])), isCaught: false } : undefined,
    ttl: chance(0.25 * leaning.variety) ? "brief" : undefined,
  })
  /** One body for each of several items, which follow from the last result or else are random. */
  const each = () => ({
    op: "each",
    isParallel: chance(0.5),
    isDerived: chance(0.5),
    body: [
      ...(chance(0.4 * leaning.variety) ? [read()] : []),
      step(),
      ...(chance(0.6) ? [write(pick(["keyed", "everyChange"]))] : []),
    ],
  })
  const all = () => ({ op: "all", body: CELLS.slice(0, 2).map((space) => ({ ...read(), space })) })

  // A task enters only those before it, so none enters itself.
  const tasks = [{ key: "reader", body: [read(), read(), read()] }]
  for (const key of ["first", "second"]) {
    const inner = [...tasks]
    const task = () => ({ op: "task", ...pick(inner) })
    const last = name === "expiry" ? [write()] : []
    tasks.push({
      key,
      isForTeam: chance(0.3),
      body: [read(), ...some(4, () => oneOf(leaning.holds, { read, step, each, all, write, task })), ...last],
    })
  }

  function session() {
    const body = some(2, () => (chance(0.7) ? read() : write()))
    const times = body.length === 1 ? 6 : 2
    return { op: "session", id: pick(["chat", "chat", undefined]), body: Array(times).fill(body).flat() }
  }
  const task = () => ({ op: "task", ...pick(tasks), mode: chance(leaning.refresh) ? "refresh" : undefined })
  const next = () => oneOf(leaning.starts, { read, every: () => write("every"), once: write, session, task })
  return { tasks, leaning, next }
}
