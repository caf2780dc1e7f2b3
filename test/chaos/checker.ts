// Judges a history: what the clients saw, and when processes were killed. It never looks into the store.

/** How long an unbroken replay may go without looking at other processes' writes. */
const RECHECK_MS = 1000
const EXPECTED_ERRORS = new Set(["StoreUnavailable", "WriteInDoubt", "LeaseLost", "TaskBusy"])

function groupBy(events, field) {
  const groups = new Map()
  for (const event of events) {
    if (!groups.has(event[field])) groups.set(event[field], [])
    groups.get(event[field]).push(event)
  }
  return groups
}

/** From a cell and a time to the version that every later call must see. */
function floors(of, leaseMs) {
  const endings = new Map(of("ended").map((event) => [event.write, event]))
  const deaths = new Map(of("killed").map(({ worker, at }) => [worker, at]))
  const binding = of("changed").flatMap(({ write, worker, cell, version, start, at }) => {
    const ending = endings.get(write)
    // A write that threw or died binds only if it took effect while its announcement was sure to stand.
    const from = ending?.isStored || at - start < leaseMs ? (ending?.at ?? deaths.get(worker)) : undefined
    return from === undefined ? [] : [{ cell, from, version }]
  })
  const byCell = groupBy(
    binding.sort((a, b) => a.from - b.from),
    "cell",
  )
  for (const writes of byCell.values())
    for (let i = 1; i < writes.length; i++) writes[i].version = Math.max(writes[i].version, writes[i - 1].version)
  return (cell, time) => {
    const writes = byCell.get(cell) ?? []
    let low = 0
    for (let high = writes.length; low < high; ) {
      const middle = (low + high) >>> 1
      if (writes[middle].from < time) low = middle + 1
      else high = middle
    }
    return writes[low - 1]?.version ?? 0
  }
}

function staleReads(of, leaseMs) {
  const floor = floors(of, leaseMs)
  return of("read").filter(
    ({ cell, version, start, taskStart = start }) => version < floor(cell, Math.max(taskStart, start - RECHECK_MS)),
  )
}

/** An act must have one effect, and every caller must be told of that one. */
const doubledWrites = (of) =>
  [...groupBy([...of("effect"), ...of("receipt")], "act").values()].filter(
    (events) => events[0].type !== "effect" || events.some(({ effect }) => effect !== events[0].effect),
  )

/** A batch's steps all return the id of the run that made them, so a recording is whole if they agree. */
function partialTrajectories(of, size) {
  const abandoned = new Set(of("abandoned").map(({ run }) => run))
  return [...of("run"), ...of("audit")].filter(
    ({ parts }) => parts && (parts.length !== size || parts.some((part) => part !== parts[0] || abandoned.has(part))),
  )
}

/** Nothing outdates a batch, so its first acknowledged recording is the one that every later look must find. */
function lostCommits(of) {
  const audits = new Map(of("audit").map((audit) => [audit.key, audit]))
  return [...groupBy(of("run"), "key")].flatMap(([key, runs]) => {
    const [first] = runs.filter(({ recorded }) => recorded).sort((a, b) => a.end - b.end)
    if (!first) return []
    const later = runs.filter(({ recorded, start, isOutage }) => recorded || (start > first.end && !isOutage))
    const other = [...later, audits.get(key) ?? { key }].find(({ parts }) => parts?.[0] !== first.parts[0])
    return other ? [{ first, other }] : []
  })
}

export function check(history, { leaseMs, batchSize = 6 }) {
  const byType = groupBy(history, "type")
  const of = (type) => byType.get(type) ?? []
  const acts = groupBy(of("effect"), "act")
  return {
    violations: {
      staleReads: staleReads(of, leaseMs),
      wrongResults: of("answer").filter(({ wanted, answer }) => answer !== wanted),
      doubledWrites: doubledWrites(of),
      partialTrajectories: partialTrajectories(of, batchSize),
      lostCommits: lostCommits(of),
      unexpectedErrors: of("error").filter(({ name }) => !EXPECTED_ERRORS.has(name)),
    },
    /** An engine that reused nothing would break no rule, so a run must also show some of each of these. */
    exercised: {
      readsChecked: of("read").length,
      readsReused: of("read").filter(({ readAt, start }) => readAt < start).length,
      writes: of("changed").length,
      onceActs: acts.size,
      ownResults: of("answer").length,
      rewordingsRefused: of("reworded").length,
      onceAnswers: of("receipt").length,
      commits: of("run").filter(({ recorded, run, parts }) => recorded && parts[0] === run).length,
      replays: of("run").filter(({ run, parts }) => parts[0] !== run).length,
    },
    errors: Object.fromEntries(
      Array.from(
        groupBy(
          of("error").map(({ name, code }) => ({ label: code ? `${name} ${code}` : name })),
          "label",
        ),
        ([label, events]) => [label, events.length],
      ),
    ),
  }
}
