// Random programs. A task keeps its program for a whole simulation, so that it can be replayed and retried.

const CELLS = ["a/1", "a/2", "b/1"]
const WRITES = ["every", "session", "task", "task", "idempotent", "key", "idempotentKey"]

export function programs({ below, chance, pick, weighted }) {
  const space = () => (chance(0.2) ? "a" : pick(CELLS))
  const read = () => ({ op: pick(["get", "get", "get", "late", "pair"]), space: space() })
  const write = (tool = pick(WRITES)) => ({
    op: "write",
    tool,
    cell: pick(CELLS),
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
      [4, write],
      [inner.length > 0 ? 3 : 0, () => ({ op: "task", ...pick(inner) })],
    ])()()

  // A task enters only those before it, so none enters itself.
  const tasks = [{ key: "reader", body: [read(), read(), read()] }]
  for (const key of ["t1", "t2"]) {
    const inner = [...tasks]
    tasks.push({ key, body: [read(), ...some(4, () => instruction(inner))] })
  }

  const next = weighted([
    [5, read],
    [3, () => write("every")],
    [2, write],
    [2, () => ({ op: "session", id: pick(["s", "s", undefined]), body: twice(some(2, () => (chance(0.7) ? read() : write()))) })],
    [10, () => ({ op: "task", ...pick(tasks), mode: chance(0.05) ? "refresh" : "auto" })],
  ])
  const twice = (body) => [...body, ...body]
  return { tasks, cells: CELLS, next: () => next()() }
}
