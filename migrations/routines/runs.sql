-- The run log, and the views of it.

-- A run whose lease has lapsed left nobody to log it, so its lease stands in for its row.
create or replace view reprise._lost_runs as
select l.holder as id, l.key as task, l.namespace, l.task_key, 'failed' as outcome, 0 as live_steps, 0 as replayed_steps,
  'its process was killed, or lost the store' as why, 0::float8 as duration_ms, 0::float8 as saved_ms, l.started_at, l.key_parts,
  'Lost: The run did not end. Its process was killed, or lost the store.' as error, null::text as failed_step,
  null::int as failed_position
from reprise._leases l
where l.task_key is not null and l.until <= reprise._now()
  and not exists (select from reprise._runs r where r.task = l.key and r.id = l.holder);

-- Called before a lease passes to `_taker` or is pruned, which would leave no trace of its run.
create or replace function reprise._log_lost_run(_task text, _taker text) returns void language plpgsql as $$
begin
  insert into reprise._runs (id, task, namespace, task_key, outcome, live_steps, replayed_steps, why, duration_ms, saved_ms,
    started_at, key_parts, error, failed_step, failed_position)
  select * from reprise._lost_runs where task = _task and id <> _taker on conflict do nothing;
end $$;

-- Appends to the run log, and counts hits. A run that was sent twice counts once. `_live` has the ids of those that were no hits.
create or replace function reprise._log_runs(_rows json, _live text[]) returns text language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  tasks text[];
  counts jsonb;
  parts jsonb;
begin
  -- A run that was taken for lost was only slow, and now speaks for itself.
  delete from reprise._runs where outcome = 'failed' and id = any (_live);

  with sent as (
    select * from json_to_recordset(_rows) as (id text, task text, namespace text, task_key text, key_parts text, outcome text,
      live_steps int, replayed_steps int, why text, duration_ms float8, saved_ms float8, started_at float8, error text,
      failed_step text, failed_position int, steps json)
  ), logged as (
    insert into reprise._runs (id, task, namespace, task_key, key_parts, outcome, live_steps, replayed_steps, why, duration_ms,
      saved_ms, started_at, error, failed_step, failed_position)
    select id, task, namespace, task_key, key_parts, outcome, live_steps, replayed_steps, why, duration_ms, saved_ms,
      reprise._time(started_at), error, failed_step, failed_position
    from sent on conflict do nothing returning task, outcome, key_parts
  ), steps as (
    insert into reprise._run_steps (run, namespace, task_key, started_at, position, parent, tool, kind, args, result, status,
      error, source, duration_ms)
    select r.id, r.namespace, r.task_key, reprise._time(r.started_at), s.*
    from sent r, json_to_recordset(r.steps) as s (position int, parent int, tool text, kind text, args text, result text,
      status text, error text, source text, duration_ms float8)
    where r.steps is not null on conflict do nothing
  )
  select array_agg(task), jsonb_object_agg(task, n), jsonb_object_agg(task, key_parts) into tasks, counts, parts
  from (select task, count(*) as n, max(key_parts) as key_parts from logged where outcome = 'hit' group by task) hits;

  -- The index scan locks the rows in order of task id. A recording of release 0.1 learns its parts from its first hit.
  update reprise._trajectories set hits = hits + (counts -> task)::int, key_parts = coalesce(key_parts, parts ->> task)
  where task = any (tasks);
  return null;
end $$;

create or replace view reprise._all_runs as
select id, task, namespace, task_key, outcome, live_steps, replayed_steps, why, duration_ms, saved_ms, started_at, key_parts,
  error, failed_step, failed_position
from reprise._runs
union all table reprise._lost_runs;

create or replace view reprise.runs as
select r.id::text collate "default" as id, r.namespace::text collate "default" as namespace, r.task_key, r.outcome,
  r.live_steps, r.replayed_steps, r.why, r.started_at, r.duration_ms, r.saved_ms,
  reprise._job(r.task_key, r.key_parts) as job, reprise._parts(r.task_key, r.key_parts) as key_parts, r.error, r.failed_step
from reprise._all_runs r;

-- Retention removes older rows. The view does not wait for it.
create or replace function reprise._run_steps_since() returns timestamptz language sql stable
as $$ select reprise._now() - interval '7 days' $$;

create or replace view reprise.run_steps as
select s.run::text collate "default" as run_id, s.namespace::text collate "default" as namespace, s.task_key, s.position, s.tool,
  reprise._jsonb(s.args) as args, s.status, s.error, s.kind, s.parent, s.source, reprise._jsonb(s.result) as result,
  s.duration_ms, s.started_at as run_started_at
from reprise._run_steps s
where s.started_at > reprise._run_steps_since();

call reprise._describe('runs', 'One row for each run of a task. Engines store a failed run at once, and the others every few seconds.', '{
  "id": "Names the run, here and in events and spans.",
  "namespace": "The tenant.",
  "task_key": "The key of its task.",
  "outcome": "hit (replayed whole), partial (replayed in part), miss (nothing replayed) or failed.",
  "live_steps": "Steps that ran their tool.",
  "replayed_steps": "Steps that did not, whatever answered them.",
  "why": "Why its first live step ran, or how it failed. Null for a hit.",
  "started_at": "When it began.",
  "duration_ms": "How long it took. 0 if its process was killed.",
  "saved_ms": "What its replayed steps took when they ran.",
  "job": "The first part that taskKeyFor was given, or else the whole key.",
  "key_parts": "All the parts as a JSON array, with secrets masked. Null for a key that release 0.1 made with taskKeyFor.",
  "error": "The name and the message of what a failed run threw, with secrets masked.",
  "failed_step": "The tool whose error ended the run. Null if the body itself threw."
}');

call reprise._describe('run_steps', 'The steps of the runs that failed in the last 7 days. They are never replayed.', '{
  "run_id": "Its run, as in reprise.runs.",
  "namespace": "The tenant.",
  "task_key": "The key of its task.",
  "position": "Its place in call order, from 0.",
  "tool": "The name of the tool or of the one-off step.",
  "args": "Its arguments as a JSON array, with secrets masked, cut at about 4 kB.",
  "status": "ok, failed or unfinished.",
  "error": "The name and the message of what it threw, with secrets masked.",
  "kind": "pure, read, write, step (a one-off) or task (a nested task).",
  "parent": "The position of the step that called it. Null at the top level.",
  "source": "How it got its answer, as in reprise.steps.",
  "result": "Its result, masked and cut like the arguments. Null if none may be stored.",
  "duration_ms": "How long the run waited for it.",
  "run_started_at": "When its run began."
}');
