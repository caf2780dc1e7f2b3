-- Opening, committing and forgetting tasks. src/store/tasks.ts calls these, in batches as cache.sql describes.
-- A routine that locks rows of several tasks takes them in order of task id.

-- What is stored of a task, as one row whether or not it has a recording. The planner inlines it.
-- `_excused` holds the acts of the tasks around it, which outdate its steps no more than its own do.
create or replace function reprise._state(_task text, _excused text, _top bigint)
returns table (recording bigint, head text, is_whole boolean, marks text, has_attempt boolean) language sql stable as $$
  select r.recording,
    case when r.recording is not null then concat('{"id":', r.recording, ',"run":"', r.run, '","stepCount":', r.step_count,
      ',"recordedAt":', reprise._ms(r.recorded_at), ',"expiresAt":', reprise._ms(r.expires_at),
      ',"replayable":', r.replayable::text, ',"version":"', r.version, '"}') end,
    r.replayable and r.valid_until > reprise._now(), o.marks,
    (select true from reprise._resumes where task = _task limit 1) is not null
  from (select) one left join reprise._trajectories r on r.task = _task,
    reprise._outdating(r.namespace, r.probes, r.mark_keys, r.stamp,
      case when _excused is null then r.acts else (_excused::jsonb || coalesce(r.acts, '{}')::jsonb)::text end, _top) o
  offset 0
$$;

-- Loads tasks, and takes the leases that their intents ask for. The first row holds the status. Each task then has a row
-- with its lease ('none', 'held' or 'busy'), its head and its marks. The rows of its 'attempt' and its 'steps' follow.
-- They are gathered before they are sent, and `work_mem` keeps a long recording from being written to disk for that.
create or replace function reprise._open(
  _tasks text[], _intents text[], _holders text[], _names text, _known_heads text, _excused text, _lease_ms float8
) returns table (what text, meta text, args text, value text) language plpgsql
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off set work_mem = '32MB' as $$
declare
  known_heads constant text[] := reprise._list(_known_heads);
  excused constant text[] := reprise._list(_excused);
  names text[];
  named json;
  i int := 0;
  t record;
begin
  for t in
    select top, s.* from reprise._top, generate_subscripts(_tasks, 1) n, reprise._state(_tasks[n], excused[n], top) s
  loop
    i := i + 1;
    if i = 1 then what := reprise._status(t.top); return next; end if;
    what := 'none';
    if (_intents[i] = 'read' or (_intents[i] = 'auto' and t.is_whole and t.marks is null and not t.has_attempt)) is not true then
      -- A lease that a crash loses is only refused later. An assignment costs less than `perform`.
      what := reprise._skip_sync();
      if names is null then names := reprise._list(_names); end if;
      named := names[i];
      insert into reprise._leases (key, holder, until, namespace, task_key, key_parts, started_at)
      values (_tasks[i], _holders[i], reprise._after(_lease_ms), named ->> 0, named ->> 1, named ->> 2, reprise._now())
      on conflict (key) do nothing;
      if not found then
        perform reprise._log_lost_run(_tasks[i], _holders[i]);
        update reprise._leases set holder = _holders[i], until = reprise._after(_lease_ms), namespace = named ->> 0,
          task_key = named ->> 1, key_parts = named ->> 2, started_at = reprise._now()
        where key = _tasks[i] and (until <= reprise._now() or holder = _holders[i]);
        if not found then what := 'busy'; return next; continue; end if;
      end if;
      what := 'held';
      if _intents[i] = 'refresh' then delete from reprise._resumes where task = _tasks[i]; end if;
      -- The last holder may have committed or claimed between our look and our taking the lease.
      if t.has_attempt or exists (select from reprise._resumes where task = _tasks[i])
        or t.recording is distinct from (select recording from reprise._trajectories where task = _tasks[i])
      then select top, s.* into t from reprise._top, reprise._state(_tasks[i], excused[i], top) s;
      end if;
    end if;

    meta := t.head;
    value := t.marks;
    return next;
    if t.has_attempt then
      return query select 'attempt', s.meta, s.args, s.value from reprise._resumes s where s.task = _tasks[i];
    end if;
    if t.head <> coalesce(known_heads[i], '') then
      return query select 'steps', s.meta, s.args, s.value from reprise._steps s where s.recording = t.recording order by s.position;
    end if;
  end loop;
end $$;

-- Ends runs cleanly: each gives up its lease and may bring a recording. The other arguments hold the steps of all those
-- recordings, one after another. The answer for a run is 'ok', or null if its lease has passed to another run.
create or replace function reprise._commit(
  _runs json, _metas text, _args text, _values text, _shown text, _probes text,
  _tools text[], _kinds text[], _durations float8[], _entries text[]
) returns setof text language plpgsql set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  r record;
  stored bigint;
  superseded bigint;
  -- For each step: its recording, which is null if the run was refused, and how many steps come before that recording's.
  recordings bigint[];
  starts int[];
begin
  for r in
    select * from json_to_recordset(_runs) as (task text, holder text, has_attempt boolean, step_count int, namespace text,
      task_key text, key_parts text, version text, replayable boolean, probes text, stamp bigint, acts text, duration_ms float8,
      valid_until float8, ttl_ms float8, ahead_ms float8)
  loop
    stored := null;
    delete from reprise._leases where key = r.task and holder = r.holder;
    if not found then
      -- This may be a second copy of a commit whose answer was lost.
      return next (select 'ok' from reprise._trajectories where task = r.task and run = r.holder);
    else
      if r.step_count is not null then
        with old as (select previous from reprise._trajectories where task = r.task)
        insert into reprise._trajectories as t (task, run, recording, step_count, namespace, task_key, version, replayable,
          probes, stamp, acts, duration_ms, recorded_at, valid_until, expires_at, key_parts, mark_keys)
        values (r.task, r.holder, nextval('reprise._recording_ids'), r.step_count, r.namespace, r.task_key, r.version,
          r.replayable, r.probes, r.stamp, r.acts, r.duration_ms, reprise._after(r.ahead_ms),
          least(reprise._time(r.valid_until), reprise._after(r.ahead_ms + r.ttl_ms)), reprise._after(r.ahead_ms + r.ttl_ms),
          r.key_parts, (select keys from reprise._mark_keys(r.namespace, r.probes, r.stamp)))
        on conflict (task) do update set previous = t.recording, recording = excluded.recording, run = excluded.run,
          version = excluded.version, step_count = excluded.step_count, replayable = excluded.replayable,
          probes = excluded.probes, stamp = excluded.stamp, acts = excluded.acts, duration_ms = excluded.duration_ms,
          recorded_at = excluded.recorded_at, valid_until = excluded.valid_until, expires_at = excluded.expires_at,
          key_parts = coalesce(excluded.key_parts, t.key_parts), mark_keys = excluded.mark_keys
        returning recording, (select previous from old) into stored, superseded;
        if superseded is not null then delete from reprise._steps where recording = superseded; end if;
      end if;
      if r.has_attempt then perform reprise._end_resumes(r.task); end if;
      return next 'ok';
    end if;
    if r.step_count > 0 then
      starts := starts || array_fill(coalesce(cardinality(starts), 0), array[r.step_count]);
      recordings := recordings || array_fill(stored, array[r.step_count]);
    end if;
  end loop;

  if recordings is not null then
    insert into reprise._steps (recording, position, meta, args, value, shown, probes, tool, kind, duration_ms, entry)
    select recording, n - start - 1, meta, args, coalesce(value, ''), shown, probes, tool, kind, duration_ms, entry
    from (
      select generate_subscripts(recordings, 1), unnest(recordings), unnest(starts), unnest(reprise._list(_metas)),
        unnest(reprise._list(_args)), unnest(reprise._list(_values)), unnest(reprise._list(_shown)), unnest(reprise._list(_probes)),
        unnest(_tools), unnest(_kinds), unnest(_durations), unnest(_entries)
    ) s (n, recording, start, meta, args, value, shown, probes, tool, kind, duration_ms, entry)
    where recording is not null;
  end if;
end $$;

create or replace function reprise._release(_task text, _holder text) returns text language sql
set enable_seqscan = off set jit = off as $$
  delete from reprise._leases where key = _task and holder = _holder returning null::text
$$;

-- Drops a task's recordings, its failed attempt and the per-call entries behind its steps. Receipts stay.
create or replace function reprise._forget(_task text) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  recordings bigint[];
  keys text[];
  had_attempt boolean;
begin
  delete from reprise._trajectories where task = _task returning array[recording, previous] into recordings;
  with gone as (delete from reprise._resumes where task = _task returning meta)
  select count(*) > 0, array_agg(reprise._jsonb(meta) ->> 'entry') into had_attempt, keys from gone;
  with gone as (delete from reprise._steps where recording = any (recordings) returning entry)
  select keys || array_agg(entry) collate "default" into keys from gone;
  delete from reprise._entries where key in (select key from reprise._entries where key = any (keys) order by key for update);
  return case when recordings is not null or had_attempt then 'ok' end;
end $$;
