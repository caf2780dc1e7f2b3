// Random programs. A task keeps its program for a whole simulation, so that it can be replayed and retried.

const CELLS = ["a/1", "a/2", "b/1"]
const WRITES = ["every", "session", "task", "task", "idempotent", "key", "idempotentKey"]

/**
 * Each seed leans one way, since races that need three things at once are rare in an even mix.
 * Crowded: many slow reads of one cell, so that writes overtake them and other callers try to join them.
 */
const LEANINGS = [
  { read: 12, every: 8, once: 1, session: 1, task: 1, tasks: 3, inTask: 2, isCrowded: true },
  { read: 1, every: 2, once: 0, session: 0, task: 12, tasks: 2, inTask: 8 },
  { read: 4, every: 1, once: 6, session: 4, task: 4, tasks: 3, inTask: 4 },
  { read: 1, every: 5, once: 1, session: 0, task: 12, tasks: 3, inTask: 1 },
]
/** Writers that die just after their effect; and one act that is tried again and again, by tasks that re-record. */
const FOCUSES = [
  { read: 12, every: 3, once: 0, session: 0, task: 0, tasks: 1, inTask: 0, isFatal: true },
  { read: 0, every: 0, once: 2, session: 2, task: 2, tasks: 2, inTask: 40, isRetried: true },
]

export function programs({ below, chance, pick, weighted }, seed) {
  // Of every 24 seeds, the last 8 have a focus.
  const choices = (seed - 1) % 24 < 16 ? LEANINGS : FOCUSES
  const leaning = choices[seed % choices.length]
  const cell = () => (chance(leaning.isCrowded || leaning.isRetried ? 0.9 : 0.4) ? CELLS[0] : pick(CELLS))
  const space = () => (chance(0.2) ? "a" : cell())
  const read = () => ({ op: pick(["get", "get", "late", "pair"]), space: space() })
  const write = (tool = pick(leaning.isRetried ? ["idempotent", "idempotentKey"] : WRITES)) => ({
    op: "write",
    tool,
    cell: cell(),
    /** How it declares what it changes: the cell, its parent, or only once it runs. */
    declares: pick(["cell", "cell", "parent", "late"]),
    /** Its text is fixed, or made of everything that the program has seen, as a model's would be. */
    isWorded: chance(0.6),
    isCaught: chance(0.3),
  })
  const some = (most, make) => Array.from({ length: 1 + below(most) }, make)
  const instruction = (inner) =>
    weighted([
      [8, read],
      [1, () => ({ op: "all", body: [read(), read()].map((step, i) => ({ ...step, space: CELLS[i] })) })],
      [2, () => ({ op: "model" })],
      [leaning.inTask, write],
      [inner.length > 0 ? 3 : 0, () => ({ op: "task", ...pick(inner) })],
    ])()()

  // A task enters only those before it, so none enters itself.
  const tasks = [{ key: "reader", body: [read(), read(), read()] }]
  for (const key of ["t1", "t2"]) {
    const inner = [...tasks]
    tasks.push({ key, body: [read(), ...some(4, () => instruction(inner))] })
  }

  const next = weighted([
    [leaning.read, read],
    [leaning.every, () => write("every")],
    [leaning.once, write],
    [
      leaning.session,
      () => ({
        op: "session",
        id: pick(["s", "s", undefined]),
        body: twice(some(2, () => (chance(0.7) ? read() : write()))),
      }),
    ],
    [
      leaning.task,
      () => ({
        op: "task",
        ...pick(tasks.slice(-leaning.tasks)),
        mode: chance(leaning.isRetried ? 0.4 : 0.05) ? "refresh" : "auto",
      }),
    ],
  ])
  const twice = (body) => [...body, ...body]
  return { tasks, cells: CELLS, leaning, next: () => next()() }
}
