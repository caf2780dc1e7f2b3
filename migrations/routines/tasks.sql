-- Opening and committing tasks, in the text format and with the pinned plans of cache.sql. Every function that locks
-- rows of several tasks takes them in order of task id.

-- One row, whether or not the task has a recording. The planner inlines it.
create or replace function reprise._state(_task text, top bigint)
returns table (recording bigint, whole boolean, marks text, tag text, resumed boolean) language sql stable as $$
  select r.recording, r.replayable and r.valid_until > reprise._now(),
    case when r.stamp < top then reprise._probe(r.namespace, r.probes, r.acts) end,
    case when r.recording is not null then concat(r.recording, ',', r.stamp, ',', r.step_count, ',',
      reprise._ms(r.recorded_at), ',', reprise._ms(r.expires_at), ',', r.replayable, ',', r.version) end,
    (select true from reprise._resumes where task = _task limit 1) is not null
  from (select) one left join reprise._trajectories r on r.task = _task offset 0
$$;

-- Each request is [task, holder, lease ms, intent, known tag]; each answer is [lease, tag, marks, resumes] and, unless the
-- tag is the known one, two rows for each step: 0x1e and [meta, args], then its value.
-- Intents: 'read' takes no lease, 'auto' takes it unless the whole recording is valid, 'hold' always takes it, and
-- 'refresh' also drops the resumable steps. If any lease was taken, a last row has the news since `seen`.
create or replace function reprise._open(requests text, seen text) returns setof text language plpgsql
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  t record;
  f text[];
  lease text;
  took boolean;
begin
  for t in
    select fields, top, s.* from reprise._top,
      (select string_to_array(unnest(string_to_array(requests, E'\x1e')), E'\x1f') as fields offset 0) q,
      reprise._state(fields[1], top) s
  loop
    if f is null then return next reprise._status(t.top); end if;
    f := t.fields;
    lease := 'none';
    if (f[4] = 'read' or (f[4] = 'auto' and t.whole and t.marks is null and not t.resumed)) is not true then
      -- A lease that a crash loses is only refused later, so it need not wait for the disk. A server writes it within a
      -- second all the same; the embedded store has nothing that would, and asks for the wait.
      lease := set_config('synchronous_commit', coalesce(current_setting('reprise.lease_commit', true), 'off'), true);
      insert into reprise._leases as l (key, holder, until) values (f[1], f[2], reprise._after(f[3]::float8))
      on conflict (key) do update set holder = excluded.holder, until = excluded.until
      where l.until <= reprise._now() or l.holder = excluded.holder;
      if not found then return next 'busy'; continue; end if;
      lease := 'held';
      took := true;
      if f[4] = 'refresh' then delete from reprise._resumes where task = f[1]; end if;
      -- The last holder may have committed or claimed between our look and our taking the lease.
      if t.resumed or exists (select from reprise._resumes where task = f[1])
        or t.recording is distinct from (select recording from reprise._trajectories where task = f[1])
      then select f as fields, top, s.* into t from reprise._top, reprise._state(f[1], top) s;
      end if;
    end if;

    if t.resumed then
      return next concat(lease, E'\x1d', t.tag, E'\x1d', t.marks, E'\x1d',
        (select string_agg(concat_ws(E'\x1f', meta, args, value), E'\x1e') from reprise._resumes where task = f[1]));
    else
      return next concat(lease, E'\x1d', t.tag, E'\x1d', t.marks);
    end if;
    if t.tag <> f[5] then
      -- A large result that is left alone stays where it is until it is sent.
      return query select part from reprise._steps, lateral (values (concat(E'\x1e', meta, E'\x1f', args)), (value)) parts (part)
      where recording = t.recording order by position;
    end if;
  end loop;
  if took and seen is not null then return query select news from reprise._news(seen::pg_snapshot); end if;
end $$;

-- Publishes recordings and per-call entries together. A commit whose lease has passed to another run is refused whole.
-- Each head says how many of the steps and of the entries are its own, and `results` has a row for each step.
-- `commitRequest` in src/store/commits.ts names the fields. In those three a separator comes before every row.
create or replace function reprise._commit(heads text, steps text, results text, entries text, prints text)
returns setof text language plpgsql set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  head text;
  h text[];
  -- The recording that a request's rows belong to: 0 if it has none, and null if it is refused.
  owner bigint;
  step_owners bigint[] := '{null}';
  entry_owners bigint[] := '{null}';
  superseded bigint;
  dropped bigint[];
begin
  return next null;
  foreach head in array string_to_array(heads, E'\x1e') loop
    h := string_to_array(head, E'\x1f', '');
    owner := 0;
    if h[1] is not null then
      delete from reprise._leases where key = h[1] and holder = h[2];
      if not found then owner := null; end if;
    end if;

    if owner = 0 and h[8] is not null then
      with old as (select previous from reprise._trajectories where task = h[1])
      insert into reprise._trajectories as t (task, run, recording, step_count, namespace, task_key, version, replayable,
        probes, stamp, acts, duration_ms, recorded_at, valid_until, expires_at)
      values (h[1], h[2], nextval('reprise._recording_ids'), h[3]::int, h[8], h[9], h[10], h[11]::boolean,
        h[12], h[13]::bigint, h[14], h[15]::float8, reprise._time(reprise._ms(reprise._now())),
        least(reprise._time(h[16]::float8), reprise._after(h[17]::float8)), reprise._after(h[17]::float8))
      on conflict (task) do update set previous = t.recording, recording = excluded.recording, run = excluded.run,
        version = excluded.version, step_count = excluded.step_count, replayable = excluded.replayable,
        probes = excluded.probes, stamp = excluded.stamp, acts = excluded.acts, duration_ms = excluded.duration_ms,
        recorded_at = excluded.recorded_at, valid_until = excluded.valid_until, expires_at = excluded.expires_at
      returning recording, (select previous from old) into owner, superseded;
      if superseded is not null then dropped := dropped || superseded; end if;
    end if;

    if owner is null then
      return next (select 'ok' from reprise._trajectories where task = h[1] and run = h[2]);
    else
      if h[5] is not null then perform reprise._end_resumes(h[1]); end if;
      -- A `once: "task"` write that this run replaced by others of the same tool is a new act if it comes back.
      if h[6] is not null then
        delete from reprise._receipts where task = h[1] and once = 'task' and state = 'done'
          and (select h[7]::jsonb) ? tool and not (select h[6]::jsonb) ? id;
      end if;
      return next 'ok';
    end if;
    step_owners := array_cat(step_owners, array_fill(owner, array[h[3]::int]));
    entry_owners := array_cat(entry_owners, array_fill(owner, array[h[4]::int]));
  end loop;

  if steps <> '' then
    insert into reprise._steps (recording, position, meta, args, value, shown, tool, kind, duration_ms, probes, entry,
      namespace, stamp, read_at, drop_at)
    select s.recording, f[1]::int, f[2], f[3], result, f[4], f[5], f[6], f[7]::float8, f[8], f[9],
      f[10], f[11]::bigint, reprise._time(f[12]::float8), reprise._time(f[13]::float8)
    from (
      select unnest(step_owners) as recording, string_to_array(unnest(string_to_array(steps, E'\x1e')), E'\x1f', '') as f,
        unnest(string_to_array(results, E'\x1e')) as result offset 0
    ) s where s.recording is not null;
  end if;
  if entries <> '' or dropped is not null then perform reprise._publish(entries, entry_owners, dropped); end if;
  if prints <> '' then insert into reprise._publications (prints) values (prints); end if;
end $$;

create or replace function reprise._release(_key text, _holder text) returns setof text language sql
set enable_seqscan = off set jit = off as $$
  delete from reprise._leases where key = _key and holder = _holder returning null::text
$$;

-- Drops a task's recordings, its resumable steps and the per-call entries behind its steps. Receipts stay.
create or replace function reprise._forget(_task text) returns setof text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  recordings bigint[];
  keys text[];
  resumed boolean;
begin
  return next null;
  delete from reprise._trajectories where task = _task returning array[recording, previous] into recordings;
  delete from reprise._resumes where task = _task;
  resumed := found;
  select array_agg(entry) into keys from reprise._steps where recording = any (recordings);
  -- This waits for a `_publish` that is moving one of them, so the entry that it makes is seen below. The `+ 0`
  -- keeps the planner from walking the whole primary key for its order.
  update reprise._steps set read_at = null, drop_at = null where (recording = any (recordings)) is not true and ctid = any (array(
    select ctid from reprise._steps where recording = any (recordings) or (entry = any (keys) and read_at is not null)
    order by recording + 0, position for update
  ));
  delete from reprise._steps where recording = any (recordings);
  delete from reprise._entries where key in (select key from reprise._entries where key = any (keys) order by key for update);
  return next case when recordings is not null or resumed then 'ok' end;
end $$;

-- Appends to the run log, whose durations come in microseconds, and counts hits. A row that was sent twice counts once.
create or replace function reprise._log_runs(lines text) returns setof text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  hit record;
begin
  for hit in
    with logged as (
      insert into reprise._runs (id, task, namespace, task_key, outcome, live_steps, replayed_steps, why, duration_ms,
        saved_ms, started_at)
      select f[1], f[2], f[3], f[4], f[5], f[6]::int, f[7]::int, f[8], f[9]::float8 / 1000, f[10]::float8 / 1000,
        reprise._time(f[11]::float8)
      from string_to_table(lines, E'\x1e') line, string_to_array(line, E'\x1f', '') f
      on conflict do nothing returning task, outcome
    )
    select task, count(*) as n from logged where outcome = 'hit' group by task order by task
  loop
    update reprise._trajectories set hits = hits + hit.n where task = hit.task;
  end loop;
  return next null;
end $$;
