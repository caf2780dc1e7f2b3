-- Retention. Each statement removes one bounded batch. It skips the rows that others have locked.

insert into reprise._upkeep (swept_at) values (now()) on conflict do nothing;

-- Deletes up to `size` rows of a table. The condition may use `$1` for `before`.
create or replace function reprise._drop(relation regclass, condition text, before timestamptz, size int) returns int
language plpgsql as $$
declare
  dropped int;
begin
  execute format('delete from %1$s where ctid = any (array(select ctid from %1$s r where %2$s limit $2 for update skip locked))',
    relation, condition) using before, size;
  get diagnostics dropped = row_count;
  return dropped;
end $$;

-- Replaces the oldest marks by the horizon: one write to everything, in every namespace, at the highest `seq` among
-- them. It outdates all that they did, even results that only a process's memory holds. The clock does not move.
create or replace function reprise._advance_horizon(before timestamptz, size int) returns int language plpgsql as $$
declare
  dropped int;
  horizon bigint;
begin
  with oldest as (
    select m.ctid as place, bool_and(m.at < before) over (order by m.seq, m.invalidation) as is_old
    from (
      select ctid, seq, invalidation, at from reprise._marks where invalidation <> 'horizon'
      order by seq, invalidation limit size
    ) m
  ), gone as (
    delete from reprise._marks where ctid = any (array(select place from oldest where is_old)) returning seq
  )
  select count(*), max(seq) into dropped, horizon from gone;
  if dropped = 0 then return 0; end if;

  with gone as (
    delete from reprise._marks where namespace = '' and tag in ('>', '=') and invalidation = 'horizon' returning seq
  )
  select greatest(horizon, max(seq)) into horizon from gone;
  insert into reprise._marks (namespace, tag, seq, invalidation, source, space, at)
  select '', unnest(reprise._tags('*')), horizon, 'horizon', 'retention', '*', before;
  insert into reprise._invalidations (id, namespace, spaces, source, open, at)
  values ('horizon', '', '{*}', 'retention', false, before) on conflict (id) do update set at = excluded.at;
  return dropped;
end $$;

-- Walks the clock, and removes the marks that a later one with the same tag makes needless. A mark with an `act`
-- supersedes nothing, because its own task ignores it.
create or replace function reprise._compact(size int, out dropped int, out more boolean) language plpgsql as $$
declare
  u reprise._upkeep := (select u from reprise._upkeep u);
begin
  with next as (
    select ctid as place, * from reprise._marks
    where (seq, invalidation) > (u.compacted_seq, u.compacted_id)
    order by seq, invalidation limit size
  ), latest as (
    select distinct on (namespace, tag) * from next where act is null order by namespace, tag, seq desc, invalidation desc
  ), gone as (
    delete from reprise._marks where ctid = any (array(
      select m.ctid from latest l, lateral (
        select ctid from reprise._marks where namespace = l.namespace and tag = l.tag and seq <= l.seq and ctid <> l.place
        limit size
      ) m limit size
    )) returning 1
  )
  select (select count(*) from gone), count(*) over () = size, seq, invalidation
  into dropped, more, u.compacted_seq, u.compacted_id from next order by seq desc, invalidation desc limit 1;
  if dropped < size then
    update reprise._upkeep set compacted_seq = u.compacted_seq, compacted_id = u.compacted_id;
  end if;
  dropped := coalesce(dropped, 0);
  more := coalesce(more, false) or dropped = size;
end $$;

-- Drops expired recordings, each one whole, until their steps make up a batch.
create or replace function reprise._drop_trajectories(before timestamptz, size int, out dropped int, out more boolean)
language plpgsql as $$
declare
  t record;
  recordings bigint[];
begin
  dropped := 0;
  more := false;
  for t in
    select task, recording, previous, step_count from reprise._trajectories where expires_at <= before
    order by expires_at limit size for update skip locked
  loop
    delete from reprise._trajectories where task = t.task;
    recordings := recordings || array[t.recording, t.previous];
    dropped := dropped + 1;
    size := size - greatest(1, t.step_count / 2);
    more := size <= 0;
    exit when more;
  end loop;
  if dropped > 0 then delete from reprise._steps where recording = any (recordings); end if;
end $$;

-- The request has `size` and `fallback`, and may have `retention` (kept for the store), `olderThan` (for this call
-- alone) and `every` (do nothing if a sweep ended this recently), all times in milliseconds. Answers with null if
-- no sweep was due, 'busy', or {pruned, more, since}.
create or replace function reprise._prune(request text) returns setof text language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  r constant jsonb := request;
  size constant int := r -> 'size';
  now constant timestamptz := reprise._now();
  u reprise._upkeep := (select u from reprise._upkeep u);
  retention constant float8 := coalesce((r -> 'retention')::float8, u.retention_ms);
  -- Some thousand years: as good as forever, and still a date.
  age constant float8 := least(coalesce((r -> 'olderThan')::float8, retention, (r -> 'fallback')::float8), 1e14);
  before constant timestamptz := reprise._after(-age);
  -- The horizon outdates every result from before it, so it stays well behind the default `ttl` of a task.
  marked constant timestamptz := least(before, now - interval '1 day');
  since constant float8 := reprise._ms(now) - reprise._ms(u.swept_at);
  unsettled boolean;
  trajectories record;
  compacted record;
  folded int;
  pruned jsonb;
  more boolean;
begin
  if retention is distinct from u.retention_ms then update reprise._upkeep set retention_ms = retention; end if;
  if abs(since) < (r -> 'every')::float8 then return next null; return; end if;
  perform from reprise._upkeep for update skip locked;
  if not found then return next 'busy'; return; end if;

  -- A trigger of schema 1 that was running during the upgrade leaves its open marks here.
  update reprise._marks set seq = (select reprise._tick()) where seq = reprise._open_seq();
  unsettled := reprise._settle_batch(size);
  perform reprise._drop('reprise._ticks', 'seq < ' || reprise._clock(), now, size);
  perform reprise._log_lost_run(task, '') from reprise._lost_runs where started_at <= now - interval '1 day';
  trajectories := reprise._drop_trajectories(before, size);
  folded := reprise._advance_horizon(marked, size);
  compacted := reprise._compact(size);
  pruned := jsonb_build_object(
    'entries', reprise._drop('reprise._entries', 'drop_at <= $1', now, size),
    'runs', reprise._drop('reprise._runs', 'started_at <= $1', before, size),
    'runSteps', reprise._drop('reprise._run_steps', 'started_at <= $1', greatest(before, reprise._run_steps_since()), size),
    'receipts', reprise._drop('reprise._receipts', $c$ expires_at <= $1 and state in ('done', 'retry') $c$, now, size),
    -- An attempt's steps keep a retry from rewording a write, so they last as long as any receipt that they led to.
    'resumes', reprise._drop('reprise._resumes', $c$ saved_at <= $1
      and not exists (select from reprise._leases where key = r.task) and not exists (
        select from reprise._resumes w join reprise._receipts on id = substr(w.slot, 2) where w.task = r.task and w.slot like '!%'
        offset 0
      ) $c$, least(before, now - interval '30 days'), size),
    -- A holder that was only slow can go on with a lease that nobody has taken.
    'leases', reprise._drop('reprise._leases', 'until <= $1', now - interval '1 day', size),
    -- A schedule goes on from its last planned slot.
    'slots', reprise._drop('reprise._slots', $c$ finished_at <= $1 and coalesce((
      select max(scheduled_at) from reprise._slots where namespace = r.namespace and schedule = r.schedule and planned
    ) > r.scheduled_at, true) $c$, marked, size),
    'toolLists', reprise._drop('reprise._tool_lists', 'greatest(expires_at, changed_at) <= $1', marked, size),
    'plans', reprise._drop('reprise._plans', 'updated_at <= $1', before, size),
    'mismatches', reprise._drop('reprise._mismatches', 'found_at <= $1', before, size),
    'counters', reprise._drop('reprise._mcp_counts', 'at <= $1', before, size)
      + reprise._drop('reprise._tool_counts', 'at <= $1 and updated_at <= $1', before, size)
      + reprise._drop('reprise._count_writers', 'updated_at <= $1', now - interval '7 days', size),
    'invalidations', case when folded = size then 0
      else reprise._drop('reprise._invalidations', $c$ at < $1 and not open and id <> 'horizon' $c$, marked, size) end
  );
  more := unsettled or trajectories.more or compacted.more or folded = size
    or exists (select from jsonb_each(pruned) where value::int >= size);
  if not more then update reprise._upkeep set swept_at = now; end if;
  return next jsonb_build_object('more', more, 'since', since,
    'pruned', pruned || jsonb_build_object('trajectories', trajectories.dropped, 'marks', folded + compacted.dropped));
end $$;
