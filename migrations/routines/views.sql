-- The SQL interface. Views may gain columns, at the end; they never lose or change one.

-- Null for a damaged row, so that it cannot fail a whole query.
create or replace function reprise._jsonb(value text) returns jsonb language plpgsql immutable strict as $$
begin
  return nullif(value, '')::jsonb;
exception when data_exception or program_limit_exceeded then
  return null;
end $$;

-- A key from `taskKeyFor` is its job, a colon and a digest. Any other key is its own job and its only part.
create or replace function reprise._job(task_key text, key_parts text) returns text language sql immutable as $$
  select coalesce(reprise._jsonb(key_parts) ->> 0,
    case when right(task_key, 33) collate "C" ~ '^:[0-9a-f]{32}$' then left(task_key, -33) else task_key end)
$$;

create or replace function reprise._parts(task_key text, key_parts text) returns jsonb language sql stable as $$
  select coalesce(reprise._jsonb(key_parts), case when reprise._job(task_key, null) = task_key then jsonb_build_array(task_key) end)
$$;

-- A write whose process has gone is in doubt, though nobody was left to say so.
-- It runs as its owner, so that the views work for a role that cannot read the tables.
create or replace function reprise._receipt_state(state text, holder text) returns text language sql stable
security definer set search_path = pg_catalog, pg_temp as $$
  select case when state = 'running' and not exists (
    select from reprise._leases l where l.key = $2 collate "C" and l.until > reprise._now()
  ) then 'doubt' else state end
$$;

-- A recording's status is found in up to three stages, each of which costs more than the one before and sees fewer rows:
-- `_is_surely_fresh`, then `_mark_bounds`, and then a search of the marks. The first two work from this summary, which is
-- read once for a whole query. It has the newest marks and the open ones. The row without a tag has a `seq` that no
-- older mark exceeds. Where a `seq` is only an upper bound, the act is empty.
create or replace view reprise._newest_marks as
with newest as (select namespace, tag, seq, act from reprise._marks order by seq desc limit 50000)
select namespace, tag, seq, act from newest
union all select null, null, case count(*) when 50000 then min(seq) else 0 end, '' from newest
union all select distinct namespace, tag, reprise._open_seq(), '' from reprise._open_tags;

-- The tags that have a new mark in any namespace, as the keys of an object. Every other mark is at most `since`.
-- Nearly every recording probes '=', the tag of a write to everything, so that tag goes into `since` instead.
create or replace view reprise._marked_tags as
select coalesce(jsonb_object_agg(tag, 0) filter (where tag <> '='), '{}') as tags,
  max(seq) filter (where tag is null or tag = '=') as since
from reprise._newest_marks;

-- True if the recording probes none of the marked tags. Splitting its probes at the quotes finds their tags without
-- parsing them, unless one has an escape. The planner inlines this only while `tags` and `since` are each used once.
create or replace function reprise._is_surely_fresh(t reprise._trajectories, tags jsonb, since bigint) returns boolean
language sql stable as $$
  select least(t.expires_at, t.valid_until) > reprise._now() and (t.probes is null
    or t.stamp >= since and strpos(t.probes, E'\\') = 0 and not tags ?| string_to_array(t.probes, '"'))
$$;

-- The latest mark of each tag, as an object. A key is a namespace, U+001F and a tag, and its value is [seq, act].
-- The key "" stands for all tags that are left out.
create or replace view reprise._mark_bounds as
select jsonb_object_agg(coalesce(namespace || E'\x1f' || tag, ''), jsonb_build_array(seq, act) order by seq) as bounds
from reprise._newest_marks;

-- A mark above a stamp outdates the recording, unless one of its own writes left it. `_outdated` decides on the rest.
create or replace function reprise._is_outdated(t reprise._trajectories, bounds jsonb) returns boolean language sql stable as $$
  select exists (
    select from json_each_text(t.probes::json) p,
      unnest(array[bounds -> (t.namespace || E'\x1f' || p.key), bounds -> (E'\x1f' || p.key)]) mark
    where p.value::bigint < (mark -> 0)::bigint and coalesce(strpos(coalesce(t.acts, ''), mark ->> 1), 0) = 0
  ) or reprise._outdated(t.namespace, t.probes, t.acts) is not null
$$;

-- A recording is fresh if no bound is above its stamps. This returns a table, so that the planner can inline it.
create or replace function reprise._recording_status(t reprise._trajectories, bounds jsonb) returns table (status text)
language sql stable as $$
  select case when t.expires_at <= reprise._now() then 'expired'
    when t.valid_until <= reprise._now() then 'stale'
    -- A tracked read's stamp is below 0, since its definitions can change without a mark.
    when (t.stamp < 0) is not true and not exists (
      select from json_each_text(t.probes::json) p where p.value::bigint < greatest((bounds -> '' -> 0)::bigint,
        (bounds -> (t.namespace || E'\x1f' || p.key) -> 0)::bigint, (bounds -> (E'\x1f' || p.key) -> 0)::bigint)
    ) then 'fresh'
    when reprise._is_outdated(t, bounds) then 'stale'
    else 'fresh' end
$$;

-- The same, but never inlined. Inlined in a user's query, it would look costly enough for JIT, which makes it slower.
create or replace function reprise._status_of(t reprise._trajectories, bounds jsonb) returns text
language sql stable as $$ select status from reprise._recording_status(t, bounds) $$;

create or replace view reprise.trajectories as
select t.namespace::text collate "default" as namespace, t.task_key,
  case when reprise._is_surely_fresh(t, (select tags from reprise._marked_tags), (select since from reprise._marked_tags))
    then 'fresh' else reprise._status_of(t, (table reprise._mark_bounds)) end collate "C" as status,
  t.step_count, t.hits, t.recorded_at, t.expires_at, t.duration_ms, t.replayable,
  reprise._job(t.task_key, t.key_parts) as job, reprise._parts(t.task_key, t.key_parts) as key_parts
from reprise._trajectories t;

-- The view used this form in schema 1. Dropping it sooner would take the view and its grants with it.
drop function if exists reprise._status_of(timestamptz, timestamptz, jsonb, text, text, text);

create or replace view reprise.steps as
select t.namespace::text collate "default" as namespace, t.task_key, s.position, s.tool, s.kind,
  reprise._jsonb(s.args) as args,
  reprise._jsonb(coalesce(s.shown, s.value)) as result,
  array(select r ->> 0 from jsonb_array_elements(reprise._jsonb(s.meta) -> 'reads') r where not starts_with(r ->> 0, 'pg_catalog:')) as reads,
  reprise._strings(reprise._jsonb(s.meta) -> 'writes') as writes,
  (select case when m is null then 'damaged'
    when m ->> 'status' <> 'ok' then m ->> 'status'
    when m ? 'barred' or m -> 'until' = m -> 'at' then 'live'
    when reprise._ms(reprise._now()) >= least(reprise._ms(t.expires_at), (m -> 'until')::float8,
      (m -> 'oldest')::float8 + reprise._ms(t.expires_at) - reprise._ms(t.recorded_at)) then 'expired'
    when reprise._outdated(t.namespace, s.probes, t.acts) is not null then 'stale'
    else 'fresh' end from reprise._jsonb(s.meta) m) as status,
  s.duration_ms,
  (reprise._jsonb(s.meta) -> 'parent')::int as parent,
  reprise._jsonb(s.meta) ->> 'source' as source,
  reprise._jsonb(s.meta) ->> 'reason' as reason,
  reprise._jsonb(s.meta) ->> 'error' as error
from reprise._trajectories t join reprise._steps s on s.recording = t.recording;

create or replace view reprise.receipts as
select r.id::text collate "default" as id, r.namespace::text collate "default" as namespace, r.tool, r.once,
  reprise._receipt_state(r.state, r.holder) as state, r.task_key, reprise._jsonb(r.args) as args,
  reprise._jsonb(coalesce(r.shown, r.value)) as result, r.spaces as writes,
  r.act::text collate "default" as idempotency_key, r.claimed_at, r.settled_at, r.expires_at,
  r.tries as try, r.error, reprise._jsonb(r.business_key) as business_key, r.resolved_at
from reprise._receipts r;

create or replace view reprise.invalidations as
select i.id::text collate "default" as id, nullif(i.namespace, '')::text collate "default" as namespace, i.spaces,
  i.source, i.at
from reprise._listed i;

-- Comments on a view, and on its columns from a JSON object.
create or replace procedure reprise._describe(view_name text, purpose text, columns json) language plpgsql as $$
declare
  c record;
begin
  execute format('comment on view reprise.%I is %L', view_name, purpose);
  for c in select * from json_each_text(columns) loop
    execute format('comment on column reprise.%I.%I is %L', view_name, c.key, c.value);
  end loop;
end $$;

call reprise._describe('trajectories', 'The current recording of each task.', '{
  "namespace": "The tenant.",
  "task_key": "The key that was given to withTask.",
  "status": "fresh; stale (a write or the ttl of a step has outdated part of it); or expired. Versions are not considered.",
  "step_count": "Its steps, nested ones included.",
  "hits": "Runs of this key that were replayed whole.",
  "recorded_at": "When it was committed.",
  "expires_at": "When it can no longer be replayed.",
  "duration_ms": "How long the recorded run took.",
  "replayable": "False if a step has to run on every run, however fresh the recording is.",
  "job": "The first part that taskKeyFor was given, or else the whole key.",
  "key_parts": "All the parts as a JSON array, with secrets masked. Null for a key that release 0.1 made with taskKeyFor."
}');

call reprise._describe('steps', 'The steps of each current recording.', '{
  "namespace": "The tenant.",
  "task_key": "The key of its task.",
  "position": "Its place in call order, from 0.",
  "tool": "The name of the tool or of the one-off step.",
  "kind": "pure, read, write, step (a one-off) or task (a nested task).",
  "args": "Its arguments as a JSON array, with secrets masked.",
  "result": "Its result as JSON shows it. Null if none is stored.",
  "reads": "The key spaces that it and the steps inside it read.",
  "writes": "The key spaces that it and the steps inside it changed.",
  "status": "fresh, stale, expired, live (never reused), failed, unfinished or damaged.",
  "duration_ms": "What the tool took when it ran, in the recorded run or an earlier one.",
  "parent": "The position of the step that called it. Null at the top level.",
  "source": "How the recorded run got its answer: live, replay, cache, dedup, receipt, resumed or semantic.",
  "reason": "Why it ran, if it did.",
  "error": "The name and the message of what it threw, with secrets masked, if the task caught that."
}');

call reprise._describe('receipts', 'The writes that run once.', '{
  "id": "What reprise resolve takes.",
  "namespace": "The tenant.",
  "tool": "The name of the write.",
  "once": "What makes a call a repeat: session, task, or key (a business key).",
  "state": "running; done; doubt (it threw or its process died); or retry (known not to have taken effect).",
  "task_key": "The task that ran it. Null outside a task.",
  "args": "Its arguments as a JSON array, with secrets masked.",
  "result": "What a repeat is answered with, as JSON shows it.",
  "writes": "The key spaces that it changed.",
  "idempotency_key": "What currentStep() gave the tool, to look the act up in the service behind it.",
  "claimed_at": "When its last try began.",
  "settled_at": "When that try ended. Null while it runs, and if its process died.",
  "expires_at": "From when a write that is done may run again.",
  "try": "The number of its latest try, from 1. A resolution names the try that it answers.",
  "error": "The name and the message of what that try threw, with secrets masked.",
  "business_key": "What its once function returned, with secrets masked.",
  "resolved_at": "When a person said how that try ended."
}');

call reprise._describe('invalidations', 'The writes and invalidations that outdate results.', '{
  "id": "Names the invalidation.",
  "namespace": "The tenant. Null if it reached all of them.",
  "spaces": "The key spaces that it changed.",
  "source": "The tool that wrote, or how the invalidation was made.",
  "at": "When it was made."
}');
