// What the benchmarks that compare work in one process have in common.
import postgres from "postgres"

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

export async function timed(work) {
  const start = performance.now()
  await work()
  return performance.now() - start
}

/** The median time of each kind of work. They take turns, so that a busy machine slows them alike. */
export async function interleaved(rounds, works) {
  const times = Object.fromEntries(Object.keys(works).map((name) => [name, []]))
  for (let round = 0; round < rounds; round++)
    for (const [name, work] of Object.entries(works)) times[name].push(await timed(() => work(round)))
  return Object.fromEntries(Object.entries(times).map(([name, all]) => [name, median(all)]))
}

/** Without a URL, the driver would pick a local server that is not meant for benchmarks. */
export function serverUrl() {
  const url = process.env.REPRISE_TEST_DATABASE_URL
  if (!url) throw new Error("Set REPRISE_TEST_DATABASE_URL, or run this through test/support/with-postgres.ts.")
  return url
}

/** Gives `work` the URL of a new database on the server that REPRISE_TEST_DATABASE_URL names, and drops it afterwards. */
export async function withDatabase(work) {
  const server = serverUrl()
  const admin = postgres(server, { max: 1 })
  const name = `reprise_bench_${process.pid}`
  await admin.unsafe(`create database ${name}`)
  try {
    return await work(Object.assign(new URL(server), { pathname: name }).href)
  } finally {
    await admin.unsafe(`drop database ${name} with (force)`).finally(() => admin.end())
  }
}
