-- Reading and publishing results. Requests and answers are text: rows are separated by 0x1e and fields by 0x1f, which
-- JSON text never holds, so a result is never escaped or parsed on its way. src/store/ has the other side of each.
--
-- The SET clauses pin index plans that are made once per connection, whatever the statistics say about a young table.
-- Every function that locks rows of several tasks takes them in order of task id.

-- An entry of the per-call cache: meta, value and the marks that outdate it. The planner inlines it.
create or replace function reprise._entry(_key text, top bigint) returns table (entry text) language sql stable as $$
  select concat_ws(E'\x1f', meta, value, case when stamp < top then reprise._probe(namespace, probes, null) end)
  from reprise._entries where key = _key
$$;

create or replace function reprise._lookup(keys text) returns setof text language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  top bigint := reprise._top();
begin
  return next reprise._status(top);
  return query select (select entry from reprise._entry(key, top)) from (select unnest(string_to_array(keys, E'\x1e'))) k (key);
end $$;

-- The same for one key, as one value, which spares a lone hit the cost of returning a set.
create or replace function reprise._lookup_one(_key text) returns text language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  top bigint;
  answer text;
begin
  select c.top, (select entry from reprise._entry(_key, c.top)) into top, answer
  from (select coalesce((select seq from reprise._marks order by seq desc limit 1), 0) as top offset 0) c;
  return concat_ws(E'\x1e', reprise._status(top), answer);
end $$;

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

-- Each request is [task, holder, lease ms, intent, known tag]; each answer is [lease, tag, marks, resumes, steps].
-- Intents: 'read' takes no lease, 'auto' takes it unless the whole recording is valid, 'hold' always takes it, and
-- 'refresh' also drops the resumable steps.
create or replace function reprise._open(requests text) returns setof text language plpgsql
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  t record;
  f text[];
  lease text;
begin
  for t in
    select q.fields, c.top, s.* from (select coalesce((select seq from reprise._marks order by seq desc limit 1), 0) as top offset 0) c,
      (select string_to_array(unnest(string_to_array(requests, E'\x1e')), E'\x1f') as fields offset 0) q,
      reprise._state(q.fields[1], c.top) s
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
      if f[4] = 'refresh' then delete from reprise._resumes where task = f[1]; end if;
      -- The last holder may have committed between our look and our taking the lease.
      select f as fields, t.top as top, s.* into t from reprise._state(f[1], t.top) s;
    end if;

    if t.resumed or t.tag <> f[5] then
      return next concat(lease, E'\x1d', t.tag, E'\x1d', t.marks, E'\x1d',
        case when t.resumed then (
          select string_agg(concat_ws(E'\x1f', meta, args, value), E'\x1e') from reprise._resumes where task = f[1]
        ) end, E'\x1d',
        case when t.tag <> f[5] then array_to_string(array(
          select concat_ws(E'\x1f', meta, args, value) from reprise._steps where recording = t.recording order by position
        ), E'\x1e') end);
    else
      return next concat(lease, E'\x1d', t.tag, E'\x1d', t.marks);
    end if;
  end loop;
end $$;

-- Publishes recordings and per-call entries together. A commit whose lease has passed to another run is refused whole.
-- Each request is [head, steps, entries], separated by 0x1d; a request without a head only publishes entries.
create or replace function reprise._commit(requests text) returns setof text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  request text;
  parts text[];
  h jsonb;
  _task text;
  _recording bigint;
  dropped bigint;
  lines text[];
  published text[] := '{}';
  recordings bigint[] := '{}';
begin
  return next null;
  foreach request in array string_to_array(requests, E'\x1c') loop
    parts := string_to_array(request, E'\x1d', '');
    if parts[1] is not null then
      h := parts[1]::jsonb;
      _task := h ->> 'task';
      delete from reprise._leases where key = _task and holder = h ->> 'run';
      if not found then
        return next (select 'ok' from reprise._trajectories where task = _task and run = h ->> 'run');
        continue;
      end if;

      if h ? 'stepCount' then
        _recording := nextval('reprise._recording_ids');
        with old as (select previous from reprise._trajectories where task = _task)
        insert into reprise._trajectories as t (task, namespace, task_key, recording, run, version, step_count,
          replayable, probes, stamp, acts, duration_ms, recorded_at, valid_until, expires_at)
        values (_task, h ->> 'namespace', h ->> 'key', _recording, h ->> 'run', h ->> 'version', (h -> 'stepCount')::int,
          (h -> 'replayable')::boolean, h ->> 'probes', (h -> 'stamp')::bigint, h ->> 'acts', (h -> 'ms')::float8,
          reprise._time(reprise._ms(reprise._now())),
          least(reprise._time((h -> 'validUntil')::float8), reprise._after((h -> 'ttl')::float8)),
          reprise._after((h -> 'ttl')::float8))
        on conflict (task) do update set previous = t.recording, recording = excluded.recording, run = excluded.run,
          version = excluded.version, step_count = excluded.step_count, replayable = excluded.replayable,
          probes = excluded.probes, stamp = excluded.stamp, acts = excluded.acts, duration_ms = excluded.duration_ms,
          recorded_at = excluded.recorded_at, valid_until = excluded.valid_until, expires_at = excluded.expires_at
        returning (select previous from old) into dropped;
        if dropped is not null then delete from reprise._steps where recording = dropped; end if;

        lines := string_to_array(parts[2], E'\x1e');
        insert into reprise._steps (recording, position, meta, args, value, shown, tool, kind, duration_ms, probes)
        select _recording, n - 1, f[1], f[2], coalesce(f[3], ''), f[4], f[5], f[6], f[7]::float8, f[8]
        from (
          select string_to_array(unnest(lines), E'\x1f', '') as f, generate_series(1, cardinality(lines)) as n offset 0
        ) s;
      end if;

      if h ? 'resumed' then perform reprise._end_resumes(_task); end if;
      -- A `once: "task"` write that this run replaced by others of the same tool is a new act if it comes back.
      if h ? 'receipts' then
        delete from reprise._receipts
        where task = _task and once = 'task' and state = 'done' and h -> 'tools' ? tool and not h -> 'receipts' ? id;
      end if;
    end if;
    lines := coalesce(string_to_array(parts[3], E'\x1e'), '{}');
    published := published || lines;
    recordings := recordings || array_fill(_recording, array[cardinality(lines)]);
    return next 'ok';
  end loop;

  -- An entry is [key, namespace, stamp, read at, drop at], then a step's position or else [meta, value, probes].
  insert into reprise._entries as e (key, namespace, stamp, read_at, drop_at, meta, value, probes)
  select f[1], f[2], f[3]::bigint, reprise._time(f[4]::float8), reprise._time(f[5]::float8),
    coalesce(s.meta, f[7]), coalesce(s.value, f[8]), coalesce(s.probes, f[9])
  from (
    select distinct on (f[1] collate "C") f, owner
    from (select string_to_array(unnest(published), E'\x1f', '') as f, unnest(recordings) as owner) p
    order by f[1] collate "C", f[4]::float8 desc
  ) p left join lateral (
    select meta, value, probes from reprise._steps where recording = owner and position = f[6]::int offset 0
  ) s on true
  on conflict (key) do update set meta = excluded.meta, value = excluded.value, probes = excluded.probes,
    stamp = excluded.stamp, read_at = excluded.read_at, drop_at = excluded.drop_at
  where excluded.read_at >= e.read_at or excluded.stamp > e.stamp;
end $$;

-- Extends the leases in a JSON object from holder to key, and answers with the holders that still have theirs.
create or replace function reprise._renew(held text, ms text) returns setof text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return next null;
  return query
  with ours as (
    select l.key from json_each_text(held::json) h,
      lateral (select key from reprise._leases where key = h.value and holder = h.key for update skip locked) l
  )
  update reprise._leases l set until = reprise._after(ms::float8) where l.key = any (array(select key from ours))
  returning l.holder::text;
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
  with gone as (delete from reprise._steps where recording = any (recordings) returning meta)
  select array_agg(reprise._jsonb(meta) ->> 'entry') into keys from gone;
  delete from reprise._resumes where task = _task;
  resumed := found;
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
