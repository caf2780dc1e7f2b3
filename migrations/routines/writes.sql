-- A write is announced before it runs, and marked afterwards. The same two statements claim a `once` write and store its receipt.
-- A write's `holder` names its lease and its invalidation, so each of these can be sent twice without harm.

create or replace function reprise._strings(list jsonb) returns text[] language sql immutable
as $$ select array(select jsonb_array_elements_text(list)) $$;

-- Leaves open marks under a lease. They outdate every reader until the write ends, or until its lease lapses.
create or replace function reprise._announce(
  _holder text, _namespace text, _source text, _spaces text[], _act text, _lease_ms float8
) returns text language plpgsql set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  insert into reprise._leases (key, holder, until) values (_holder, _holder, reprise._after(_lease_ms))
  on conflict (key) do update set until = excluded.until;
  perform reprise._mark(_holder, _namespace, _spaces, _source, _act, true);
  return null;
end $$;

-- A claim in the state 'retry' that still has its lease is tentative: see `_set_tentative`.
create or replace function reprise._is_running(r reprise._receipts) returns boolean language sql stable
as $$ select r.state in ('running', 'retry') and exists (select from reprise._leases where key = r.holder and until > reprise._now()) $$;

-- The receipts that keep a task's `once: "task"` writes of one tool from running again. The planner inlines it.
create or replace function reprise._task_receipts(_task text, _tool text, _at timestamptz)
returns setof reprise._receipts language sql stable as $$
  select * from reprise._receipts r where task = _task and tool = _tool and once = 'task'
    and case state when 'done' then expires_at > _at when 'retry' then reprise._is_running(r) else true end
$$;

-- Decides whether a `once` write runs. If it does, its claim, its announcement and the steps that led to it are stored
-- together. `ClaimRequest` and `Claim` in src/store/writes.ts describe the arguments and the verdicts.
create or replace function reprise._claim(
  _holder text, _namespace text, _source text, _spaces text[], _act text, _lease_ms float8,
  _receipt text, _once text, _call text, _args text, _business_key text, _new_act text, _ttl_ms float8, _ahead_ms float8, _idempotent boolean,
  _is_keyed boolean, _task text, _task_key text, _known_receipts text[], _leased_tasks text[], _lease_holders text[], _attempt_tasks text[],
  _step_tasks text[], _step_slots text[], _step_metas text, _step_args text, _step_values text,
  out verdict text, out idempotency_key text, out by_task text, out ran_at text, out lasts_until text, out took_ms text, out result text,
  out latest_try text, out spent text
) language plpgsql set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  now constant timestamptz := reprise._now() + _ahead_ms * interval '1 millisecond';
  r reprise._receipts;
  held record;
  is_new_act boolean;
  doubted boolean;
begin
  for held in select * from unnest(_leased_tasks, _lease_holders) l (key, holder) order by key collate "C" loop
    update reprise._leases set until = reprise._after(_lease_ms) where key = held.key and holder = held.holder;
    if not found then verdict := 'fenced'; by_task := held.key; return; end if;
  end loop;

  if _known_receipts is not null then
    -- Runs in mode "off" hold no lease. Without this lock, two of them could each send the write in their own words.
    perform pg_advisory_xact_lock(hashtextextended(_task || _source, 0));
    if not exists (select from reprise._task_receipts(_task, _source, now) where id = _receipt)
      and exists (select id from reprise._task_receipts(_task, _source, now) except select unnest(_known_receipts))
    then
      verdict := 'others';
      select json_agg(json_build_object('id', id, 'call', call, 'args', left(args, 20000), 'isKeyed', is_keyed, 'holds', holds)
        order by claimed_at desc)
      into result from (
        select true as holds, * from reprise._task_receipts(_task, _source, now)
        union all
        select false, * from reprise._receipts t
        where task = _task and tool = _source and once = 'task' and state = 'retry' and not reprise._is_running(t)
      ) receipts;
      return;
    end if;
  end if;

  -- The update changes nothing: it locks and returns the row even when another claim has only just inserted it.
  insert into reprise._receipts as old (id, namespace, tool, once, call, args, spaces, act, state, holder, claimed_at, expires_at, tries)
  values (_receipt, _namespace, _source, _once, _call, '', '{}', _new_act, 'retry', '', now, now, 0)
  on conflict (id) do update set state = old.state
  returning * into r;

  is_new_act := (r.state = 'done' and r.expires_at <= now) or (r.state = 'retry' and r.call <> _call);
  verdict := case
    -- This is a second copy of the same claim. One that arrives after its write has ended must change nothing.
    when r.holder = _holder then case r.state when 'running' then 'run' else 'doubt' end
    when reprise._is_running(r) then 'busy'
    when is_new_act or r.state = 'retry' then 'run'
    when r.call <> _call then 'conflict'
    when r.state = 'done' then 'done'
    when _idempotent then 'run'
    else 'doubt'
  end;

  if verdict = 'run' then
    doubted := case when r.holder = _holder then r.was_in_doubt else r.state in ('running', 'doubt') end;
    update reprise._receipts set state = 'running', holder = _holder, call = _call, args = _args, spaces = _spaces,
      task = _task, task_key = _task_key, was_in_doubt = doubted,
      tasks = array(select unnest(case when doubted then tasks end) union select unnest(_attempt_tasks)),
      act = case when is_new_act then _new_act else act end, value = null, shown = null, error = null, spend = null,
      business_key = _business_key, is_keyed = _is_keyed, tries = tries + (holder <> _holder)::int,
      was_resolved = was_resolved or resolved_at is not null, resolved_at = null,
      claimed_at = now, settled_at = null, expires_at = reprise._after(_ahead_ms + _ttl_ms)
    where id = r.id returning * into r;
    insert into reprise._resumes (task, slot, meta, args, value, saved_at)
    select s.task, s.slot, s.meta, s.args, coalesce(s.value, ''), now
    from unnest(_step_tasks, _step_slots, reprise._list(_step_metas), reprise._list(_step_args), reprise._list(_step_values))
      s (task, slot, meta, args, value)
    on conflict (task, slot) do update set meta = excluded.meta, args = excluded.args, value = excluded.value;
    insert into reprise._resumes (task, slot, meta, args, value, saved_at)
    select unnest(_attempt_tasks), '!' || r.id, '', r.id, '', now
    on conflict (task, slot) do update set saved_at = excluded.saved_at;
    perform reprise._announce(_holder, _namespace, _source, _spaces, coalesce(_act, case when _once <> 'session' then r.act end), _lease_ms);
  end if;

  idempotency_key := r.act;
  by_task := r.task;
  ran_at := reprise._ms(r.claimed_at);
  lasts_until := reprise._ms(r.expires_at);
  took_ms := greatest(0, reprise._ms(r.settled_at) - reprise._ms(r.claimed_at));
  result := case when verdict = 'done' then r.value end;
  latest_try := r.tries;
  spent := r.spend;
end $$;

-- A write whose whole effect lies in a transaction has not happened if its process dies before the commit. Until just
-- before that commit, its claim therefore says 'retry', and only its lease keeps others away. False if it has been taken.
create or replace function reprise._set_tentative(_receipt text, _holder text, _is_tentative boolean) returns text
language sql as $$
  with changed as (
    update reprise._receipts set state = case when _is_tentative and not was_in_doubt then 'retry' else 'running' end
    where id = _receipt and holder = _holder and state in ('running', 'retry') and settled_at is null returning id
  )
  select exists (table changed)::text
$$;

-- An attempt is kept only because a write may have happened after its steps. Each such write has a row in the attempt, whose
-- slot is '!' and its receipt. This drops one write's row, and the steps that no other write needs.
create or replace function reprise._trim_resumes(_tasks text[], _receipt text) returns void language sql as $$
  delete from reprise._resumes where task = any (_tasks) and slot = '!' || _receipt;
  with needed as materialized (
    select t as task, (select max(saved_at) from reprise._resumes where task = t collate "C" and slot like '!%') as until
    from unnest(_tasks) t
  )
  delete from reprise._resumes s using needed n
  where s.task = any (_tasks) and s.task = n.task and s.saved_at > coalesce(n.until, '-infinity');
$$;

create or replace function reprise._attempt_writes(_task text) returns text language sql stable as $$
  select json_agg(json_build_object('receipt', r.id, 'tool', r.tool, 'act', r.act, 'args', left(r.args, 20000)) order by r.claimed_at)::text
  from reprise._resumes w join reprise._receipts r on r.id = substr(w.slot, 2)
  where w.task = _task and w.slot like '!%' and r.state = 'done'
$$;

-- Takes single steps out of attempts, because they may have been made for another item than a retry would ask for.
create or replace function reprise._drop_resumes(_tasks text[], _slots text[]) returns text language sql as $$
  delete from reprise._resumes s using unnest(_tasks, _slots) d (task, slot) where s.task = d.task and s.slot = d.slot;
  select null::text;
$$;

-- A commit drops the task's attempt, unless the run caught the error of a write that is still in doubt.
create or replace function reprise._end_resumes(_task text) returns void language sql as $$
  delete from reprise._resumes s where task = _task and slot like '!%' and not exists (
    select from reprise._receipts r
    where r.id = substr(s.slot, 2) and r.state in ('running', 'doubt') and not reprise._is_running(r)
  );
  select reprise._trim_resumes(array[_task], null);
$$;

-- Ends a write, however it went: marks its key spaces, settles its receipt and gives up its lease. Also serves
-- `invalidate()`, which is a write that has already happened.
create or replace function reprise._conclude(
  _holder text, _namespace text, _source text, _spaces text[], _act text, _receipt text, _state text, _value text, _shown text,
  _error text, _spend text
) returns text language plpgsql set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  r reprise._receipts;
begin
  if _receipt is not null then
    -- A holder that was only slow may report success after a person resolved its write as not done. The success wins.
    update reprise._receipts set value = _value, shown = _shown, error = _error, spend = _spend,
      settled_at = reprise._now(), resolved_at = null,
      state = case when _state = 'retry' and was_in_doubt then 'doubt' else _state end,
      spaces = case when _spaces = '{}' then spaces else _spaces end
    where id = _receipt and holder = _holder and (state = 'running' or (state = 'retry' and (_state = 'done' or settled_at is null)))
    returning * into r;
    if r.state = 'retry' then perform reprise._trim_resumes(r.tasks, r.id); end if;
  end if;
  perform reprise._mark(_holder, _namespace, _spaces, _source, _act, false);
  delete from reprise._leases where key = _holder;
  return (select reprise._status(top) from reprise._top);
end $$;

-- Whether a receipt was made before this store had schema 2, and still holds its write back.
create or replace function reprise._is_from_schema_1(_receipt text) returns text language plpgsql stable as $$
begin
  return exists (
    select from reprise._receipts r, reprise._migrations m
    where r.id = _receipt and m.version = 2 and r.claimed_at < m.applied_at
      and (r.state in ('running', 'doubt') or (r.state = 'done' and r.expires_at > reprise._now()))
  );
end $$;
