// A large store, made by SQL from one real recording, so that every row is one that the engine can replay.

import postgres from "postgres"
import { createEngine } from "reprise"

const STEPS_PER_TASK = 10
const TEMPLATE = "shop-0"

export const keyOf = (shop) => `daily-report:shop-${shop}`
/** One shop in this many has been written to since it was recorded. */
export const STALE_EVERY = 20

async function recordTemplate(databaseUrl) {
  const engine = createEngine({ databaseUrl })
  const rows = Array.from({ length: 12 }, (_, id) => ({ id, status: "open", note: "x".repeat(48) }))
  const page = engine.tool({ name: "list_orders", kind: "read", reads: (shop) => [`orders/${shop}`] }, () => rows)
  await engine.withTask(keyOf(0), async (task) => {
    for (let i = 1; i < STEPS_PER_TASK; i++) await page(TEMPLATE, i)
    await task.step("summary", () => "12 open orders")
  })
  await engine.close()
}

/**
 * Fills an empty database's default namespace with `steps` steps of 1 KB, ten to a task, none expired. Each task also
 * has three runs and a receipt, and 100 tools have counts for every hour of 30 days. Shop 1 has an earlier recording,
 * whose reads had other arguments.
 */
export async function seed(databaseUrl, steps = 1_000_000) {
  await recordTemplate(databaseUrl)
  const tasks = Math.ceil(steps / STEPS_PER_TASK)
  const sql = postgres(databaseUrl, { max: 1, onnotice() {} })
  const own = (column) => `replace(${column}, '${TEMPLATE}', 'shop-' || n)`
  const taskId = `left(encode(sha256(convert_to('["default","' || ${own("task_key")} || '"]', 'utf8')), 'hex'), 32)`
  const histogram = (from) => `(select jsonb_object_agg(${from} + b, 1 + b) from generate_series(0, 24) b)`
  await sql.unsafe(`
    set synchronous_commit = off;
    insert into reprise._steps (recording, position, meta, args, value, shown, tool, kind, duration_ms, probes)
    select recording + n, position, ${own("meta")}, ${own("args")}, value, shown, tool, kind, duration_ms, ${own("probes")}
    from generate_series(1, ${tasks}) n, reprise._steps order by n;
    insert into reprise._trajectories (task, namespace, task_key, recording, previous, run, version, step_count, replayable,
      probes, stamp, duration_ms, recorded_at, valid_until, expires_at)
    select ${taskId}, namespace, ${own("task_key")}, recording + n, case n when 1 then recording + ${tasks} end, run, version,
      step_count, replayable, ${own("probes")}, stamp, duration_ms, recorded_at - n * interval '10 ms', valid_until, expires_at
    from generate_series(1, ${tasks - 1}) n, reprise._trajectories;
    select setval('reprise._recording_ids', max(recording)) from reprise._steps;

    select count(reprise._mark('write-' || n, 'default', array['orders/shop-' || n || '/17'], 'refund', null, false))
    from generate_series(${STALE_EVERY}, ${tasks}, ${STALE_EVERY}) n;
    insert into reprise._runs (id, task, namespace, task_key, outcome, live_steps, replayed_steps, duration_ms, saved_ms, started_at)
    select task || n, task, namespace, task_key, 'hit', 0, step_count, 1, 900, recorded_at - n * interval '1 day'
    from reprise._trajectories, generate_series(0, 2) n;
    insert into reprise._receipts (id, namespace, tool, once, call, args, spaces, task, task_key, act, state, holder, value,
      claimed_at, settled_at, expires_at)
    select task, namespace, 'send_email', 'task', task, '["ann"]', '{}', task, task_key, task,
      case recording % 10000 when 7 then 'doubt' else 'done' end, '', '"sent"', recorded_at, recorded_at, now() + interval '30 days'
    from reprise._trajectories;

    insert into reprise._tool_counts (grain, namespace, at, tool, kind, hits, misses, uncached, failures, hit_ms, miss_ms,
      saved_ms, saved_cost, result_tokens, saved_input_tokens, saved_output_tokens, hit_times, miss_times, extra_times, updated_at)
    select grain, 'default', at, 'tool_' || t, 'read', 325 * n, 325 * n, 0, 0, 100 * n, 3e4 * n, 300 * t * n, 0, 8e4 * n, 0, 0,
      ${histogram(55)}, ${histogram(120)}, ${histogram(65)}, now()
    from generate_series(1, 100) t, (
      select grain, case grain when 'all' then 'epoch' else date_trunc(grain, now() - h * interval '1 hour', 'UTC') end as at,
        count(*) as n
      from generate_series(0, 719) h, unnest(array['hour', 'day', 'all']) grain group by 1, 2
    ) periods;
    analyze`)
  await sql.end()
  return { tasks }
}
