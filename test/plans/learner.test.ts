// The learner on its own: runs go in, and the reads that it expects come out.
import { describe, expect, test } from "vitest"
import { Foresight } from "../../src/plans/foresight.ts"
import { bounds, History } from "../../src/plans/history.ts"
import { linesOf, NO_PLAN, parsePlan, planText } from "../../src/plans/plan.ts"
import { learnReads } from "../../src/plans/reads.ts"
import { readableJson } from "../../src/values/readable.ts"

const NOBODY = new Map()
const shift = (day, days) => new Date(Date.parse(day) + days * 86_400_000).toISOString().slice(0, 10)

/** `job(call, ...parameters)` makes its reads with `call(tool, args, result)`. */
function callsOf(job, parameters) {
  const calls = []
  job((tool, args, result) => (calls.push({ tool, args, result }), result), ...parameters)
  return calls
}

function learn(plan, job, parameters, partitions = NOBODY) {
  const history = new History(parameters)
  const reads = callsOf(job, parameters).map(({ tool, args, result }) => {
    const { at } = history.add(tool, args, result)
    return { tool, args, at, notBefore: 0, shown: readableJson(args, { redact: [] }) }
  })
  return parsePlan(planText({ ...plan, reads: learnReads(plan.reads, { history, reads, partitions }) }))
}

const show = ({ tool, args }) => `${tool} ${readableJson(args)}`

/** Plays a run, and says which of its reads were not foreseen and which guesses it had no use for. */
function play(plan, job, parameters, partitions = NOBODY) {
  const foresight = new Foresight(plan.reads.rules, parameters)
  const guessed = foresight.begin(partitions).map(show)
  const calls = callsOf(job, parameters)
  const missed = calls.filter((call) => {
    const isMissed = !guessed.includes(show(call))
    guessed.push(
      ...[...foresight.asked(call.tool, call.args), ...foresight.ended(call.tool, call.args, call.result)].map(show),
    )
    return isMissed
  })
  return { missed: missed.map(show), wasted: guessed.filter((guess) => !calls.map(show).includes(guess)) }
}

const earlier = [
  ["north", "2027-01-04"],
  ["south", "2027-01-09"],
  ["east", "2027-02-01"],
]
const next = ["far west", "2027-03-02"]
const trained = (job, runs = earlier) => runs.reduce((plan, parameters) => learn(plan, job, parameters), NO_PLAN)
const ids = (region, count = region.length) => Array.from({ length: count }, (_, n) => `${region}-${n * 7}x`)
const shops = (call, region) =>
  call(
    "shops",
    [region],
    ids(region).map((id, n) => ({ id, open: n % 2 === 1, zone: `z${id}` })),
  )

const jobs = {
  "constants and parameters": (call, region, day) =>
    call("sales", [{ region, day, limit: 10, paid: true, tag: null }], 1),
  "a parameter inside text": (call, region, day) => call("search", [`sales in ${region}, since ${shift(day, -7)}`], 1),
  "dates at a distance": (call, _, day) =>
    call("range", [shift(day, -30), `${day}T23:59:59Z`, new Date(shift(day, 1))], 1),
  "each item, with two of its fields": (call, region) => {
    for (const { id, zone } of shops(call, region)) call("sales", [{ id, zone }], 1)
  },
  "a field inside a URL": (call, region, day) => {
    for (const { id } of shops(call, region)) call("get", [`https://example.test/shops/${id}/sales?day=${day}`], 1)
  },
  "the items that have a flag": (call, region) => {
    for (const { id, open } of shops(call, region)) if (open) call("sales", [id], 1)
  },
  "the first few items": (call, region) => {
    for (const { id } of shops(call, region).slice(0, 2)) call("sales", [id], 1)
  },
  "the last item": (call, region) => call("more", [shops(call, region).at(-1).id], 1),
  "a whole column": (call, region) => call("prices", [{ ids: shops(call, region).map(({ id }) => id) }], 1),
  "three levels, with the argument of the second": (call, region) => {
    for (const { id } of shops(call, region))
      for (const sku of call("top", [id], { skus: ids(`sku${id.replace("-", "")}`, 2) }).skus)
        call("stock", [id, sku], 1)
  },
  "three levels, with a field of the first": (call, region) => {
    for (const { id, zone } of shops(call, region))
      for (const sku of call("top", [{ id }], ids(`sku${id.replace("-", "")}`, 2))) call("stock", [{ zone, sku }], 1)
  },
  "two results for the same item": (call, region) => {
    for (const { id } of shops(call, region)) {
      const key = id.replace("-", "")
      call("bonus", [call("boss", [id], { name: `b${key}` }).name, call("best", [id], { sku: `s${key}` }).sku], 1)
    }
  },
  "small numbers as ids": (call, region) => {
    for (const { id } of call(
      "list",
      [region],
      Array.from(region, (_, n) => ({ id: n + 1, size: 2 })),
    ))
      call("detail", [{ item: call("item", [{ region, id, page: 1 }], { next: id * 100 + region.length }).next }], 1)
  },
  "two lists, crossed": (call, region) => {
    const kinds = call("kinds", [], ["food", "drink"])
    for (const { id } of shops(call, region)) for (const kind of kinds) call("sales", [id, kind], 1)
  },
  "JSON text, and an object keyed by ids": (call, region) => {
    const found = call(
      "owners",
      [region],
      JSON.stringify(Object.fromEntries(ids(`${region}123`).map((id) => [id, {}]))),
    )
    for (const id of Object.keys(JSON.parse(found))) call("owner", [id], 1)
  },
  "a number that a result has by chance": (call, region) => {
    call("count", [region], { count: region === "north" ? 10 : region.length })
    call("page", [{ region, size: 10 }], 1)
  },
  "a list in the code": (call, _, day) => {
    for (const currency of ["EUR", "USD", "JPY"]) call("rate", [currency, day], 1)
  },
}

describe("after three runs, a fourth is foreseen whole", () => {
  test.each(Object.entries(jobs))("%s", (_, job) =>
    expect(play(trained(job), job, next)).toEqual({ missed: [], wasted: [] }),
  )
})

test("two runs are not enough", () => {
  const job = jobs["constants and parameters"]
  expect(play(trained(job, earlier.slice(1)), job, next).missed).toHaveLength(1)
})

test("a parameter that has not varied yet is still taken for the parameter", () => {
  const job = jobs["a parameter inside text"]
  const plan = trained(
    job,
    earlier.map(([region]) => [region, "2027-01-04"]),
  )
  expect(play(plan, job, next)).toEqual({ missed: [], wasted: [] })
})

test("a plan says where each argument comes from", () => {
  const plan = trained((call, region, day) => {
    for (const { id } of shops(call, region)) call("sales", [{ shop: id, from: shift(day, -7) }], 1)
  })
  expect(
    linesOf(plan)
      .map(({ tool, rule }) => `${tool}: ${rule}`)
      .sort(),
  ).toEqual([
    "sales: `shop` from each `shops[].id`, `from` is the date in parameter 2 minus 7 days",
    "shops: its argument is parameter 1",
  ])
})

test("a guess that keeps being wasted is dropped, however long it held", () => {
  const job = jobs["constants and parameters"]
  let plan = trained(
    job,
    Array.from({ length: 30 }, (_, n) => [`r${n}`, shift("2027-01-01", n)]),
  )
  const changed = (call, region) => call("other", [region], 1)
  const wasted = Array.from({ length: 6 }, (_, n) => {
    const { wasted } = play(plan, changed, [`s${n}`, "2027-05-01"])
    plan = learn(plan, changed, [`s${n}`, "2027-05-01"])
    return wasted.length
  })
  expect(wasted).toEqual([1, 1, 1, 1, 0, 0])
})

test("reads that follow no rule are not guessed", () => {
  const job = (call, region) => call("search", [`q${(region.length * 7919 + region.codePointAt(0)) % 1000}`], 1)
  expect(play(trained(job), job, next).wasted).toEqual([])
})

test("a masked argument is never kept, alone or inside text", () => {
  const job = (call, region) => {
    call("a", [{ region, apiKey: "hunter2" }], 1)
    call("b", [`https://me:hunter2@example.test/${region}`], 1)
  }
  const plan = trained(job)
  expect(planText(plan)).not.toContain("hunter2")
  expect(play(plan, job, next).missed).toHaveLength(2)
})

describe("a constant of one partition", () => {
  const as = (user) =>
    new Map([
      ["api", '"eu"'],
      ["inbox", JSON.stringify(user)],
    ])
  const jobOf = (folder) => (call, region) => call("inbox", [{ region, folder }], 1)
  const plan = earlier.reduce((plan, parameters) => learn(plan, jobOf("diagnoses"), parameters, as("ann")), NO_PLAN)

  test("is not readable, and is guessed for that partition alone", () => {
    expect(planText(plan) + JSON.stringify(linesOf(plan))).not.toContain("diagnoses")
    expect(play(plan, jobOf("diagnoses"), next, as("ann")).missed).toEqual([])
    for (const other of [as("bob"), NOBODY]) expect(play(plan, jobOf("other"), next, other).wasted).toEqual([])
  })

  test("is anyone's once another partition has used it too", () => {
    const shared = learn(plan, jobOf("diagnoses"), next, as("bob"))
    expect(play(shared, jobOf("diagnoses"), earlier[0], as("cy")).missed).toEqual([])
  })
})

test("a plan stays small, whatever the runs hold", () => {
  const cyclic = { rows: Array.from({ length: 50_000 }, (_, id) => ({ id })) }
  cyclic.self = cyclic
  const job = (call, region) => {
    call("big", [region], cyclic)
    for (let n = 0; n < 1500; n++)
      call("one", [{ id: n, word: `${region}${n * 31}`, note: "x".repeat(n % 3 ? 1 : 9000) }], { n })
  }
  const plan = trained(job)
  expect(plan.reads.rules.length).toBeLessThanOrEqual(bounds.rules)
  expect(planText(plan).length).toBeLessThan(500_000)
})

test("damaged text is no plan", () => {
  for (const text of [undefined, "", "{", JSON.stringify(NO_PLAN), planText(NO_PLAN).replace("[]", "[1]")])
    expect(parsePlan(text)).toBe(NO_PLAN)
})
