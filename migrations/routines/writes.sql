-- Writes: announced before they run, marked after, and for `once` writes claimed and receipted in the same steps.
-- A write's `holder` names its lease and its invalidation, so each of these can be sent twice without harm.

create or replace function reprise._strings(list jsonb) returns text[] language sql immutable
as $$ select array(select jsonb_array_elements_text(list)) $$;

create or replace function reprise._announce(request text) returns setof text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  w jsonb := request;
begin
  insert into reprise._leases (key, holder, until)
  values (w ->> 'holder', w ->> 'holder', reprise._after((w -> 'leaseMs')::float8))
  on conflict (key) do update set until = excluded.until;
  perform reprise._mark(w ->> 'holder', w ->> 'namespace', reprise._strings(w -> 'spaces'), w ->> 'source', w ->> 'act', true);
  return next null;
end $$;

create or replace function reprise._is_running(r reprise._receipts) returns boolean language sql stable
as $$ select r.state = 'running' and exists (select from reprise._leases where key = r.holder and until > reprise._now()) $$;

-- Decides whether a `once` write runs. If it does, its claim, its announcement and the steps that led to it are stored
-- together. Answers with the verdict and [act, task, ran at, expires at, ms, value]; for 'fenced', with the lost task.
create or replace function reprise._claim(request text, steps text) returns setof text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  w jsonb := request;
  r reprise._receipts;
  verdict text := 'run';
  renewed boolean;
  doubted boolean;
  held record;
begin
  return next null;
  for held in select key, value from jsonb_each_text(w -> 'runs') order by key collate "C" loop
    update reprise._leases set until = reprise._after((w -> 'leaseMs')::float8) where key = held.key and holder = held.value;
    if not found then return next concat('fenced', E'\x1f\x1f', held.key); return; end if;
  end loop;

  -- The update changes nothing: it locks and returns the row even when another claim has only just inserted it.
  insert into reprise._receipts as old (id, namespace, tool, once, call, args, spaces, act, state, holder, claimed_at, expires_at)
  values (w ->> 'receipt', w ->> 'namespace', w ->> 'source', w ->> 'once', w ->> 'call', '', '{}', w ->> 'newAct', 'retry', '',
    reprise._now(), reprise._now())
  on conflict (id) do update set state = old.state
  returning * into r;

  renewed := (r.state = 'done' and r.expires_at <= reprise._now()) or (r.state = 'retry' and r.call <> w ->> 'call');
  if r.holder = w ->> 'holder' then
    -- A second copy of this claim. One that arrives after its write has ended must change nothing.
    if r.state <> 'running' then verdict := 'doubt'; end if;
  elsif renewed or r.state = 'retry' then null;
  elsif reprise._is_running(r) then verdict := 'busy';
  elsif r.call <> w ->> 'call' then verdict := 'conflict';
  elsif r.state = 'done' then verdict := 'done';
  elsif not w ? 'idempotent' then verdict := 'doubt';
  end if;

  if verdict = 'run' then
    doubted := case when r.holder = w ->> 'holder' then r.was_in_doubt else r.state in ('running', 'doubt') end;
    update reprise._receipts set state = 'running', holder = w ->> 'holder', call = w ->> 'call', args = w ->> 'args',
      spaces = reprise._strings(w -> 'spaces'), task = w ->> 'task', task_key = w ->> 'taskKey',
      was_in_doubt = doubted,
      tasks = array(select unnest(case when doubted then tasks end) union select unnest(reprise._strings(w -> 'tasks'))),
      act = case when renewed then w ->> 'newAct' else act end, value = null, shown = null,
      claimed_at = reprise._now(), settled_at = null, expires_at = reprise._after((w -> 'ttl')::float8)
    where id = r.id returning * into r;
    insert into reprise._resumes (task, slot, meta, args, value, saved_at)
    select f[1], f[2], f[3], f[4], f[5], r.claimed_at
    from string_to_table(steps, E'\x1e') line, string_to_array(line, E'\x1f') f
    on conflict (task, slot) do update set meta = excluded.meta, args = excluded.args, value = excluded.value;
    insert into reprise._resumes (task, slot, meta, args, value, saved_at)
    select keeper, '!' || r.id, '', r.id, case when keeper = r.task then r.tool else '' end, r.claimed_at
    from unnest(reprise._strings(w -> 'tasks')) keeper
    on conflict (task, slot) do update set saved_at = excluded.saved_at;
    perform reprise._announce((jsonb_build_object('act', case when r.once <> 'session' then r.act end) || w)::text);
  end if;
  return next concat(verdict, E'\x1f', r.act, E'\x1f', r.task, E'\x1f', reprise._ms(r.claimed_at), E'\x1f',
    reprise._ms(r.expires_at), E'\x1f', reprise._ms(r.settled_at) - reprise._ms(r.claimed_at), E'\x1f',
    case when verdict = 'done' then r.value end);
end $$;

-- Steps are only handed to a retry for the sake of a write that may have happened after them. Each such write has a row
-- among them, whose slot is '!' and its receipt. This drops one write's row, and the steps that no other write needs.
create or replace function reprise._trim_resumes(_tasks text[], _receipt text) returns void language sql as $$
  delete from reprise._resumes where task = any (_tasks) and slot = '!' || _receipt;
  with needed as materialized (
    select t as task, (select max(saved_at) from reprise._resumes where task = t collate "C" and slot like '!%') as until
    from unnest(_tasks) t
  )
  delete from reprise._resumes s using needed n
  where s.task = any (_tasks) and s.task = n.task and s.saved_at > coalesce(n.until, '-infinity');
$$;

-- A commit ends the need for them, unless the run caught the error of a write that is still in doubt.
create or replace function reprise._end_resumes(_task text) returns void language sql as $$
  delete from reprise._resumes s where task = _task and slot like '!%' and not exists (
    select from reprise._receipts r
    where r.id = substr(s.slot, 2) and r.state in ('running', 'doubt') and not reprise._is_running(r)
  );
  select reprise._trim_resumes(array[_task], null);
$$;

-- Ends a write, however it went: marks its key spaces, settles its receipt and gives up its lease. Also serves
-- `invalidate()`, which is a write that has already happened.
create or replace function reprise._conclude(request text, _value text, _shown text) returns setof text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  w jsonb := request;
  r reprise._receipts;
begin
  if w ? 'receipt' then
    -- A holder that wakes and reports success knows better than whoever resolved its write as not done.
    update reprise._receipts set value = _value, shown = _shown, settled_at = reprise._now(),
      state = case when w ->> 'state' = 'retry' and was_in_doubt then 'doubt' else w ->> 'state' end,
      spaces = case when w -> 'spaces' = '[]' then spaces else reprise._strings(w -> 'spaces') end
    where id = w ->> 'receipt' and holder = w ->> 'holder' and (state = 'running' or (state = 'retry' and w ->> 'state' = 'done'))
    returning * into r;
    if r.state = 'retry' then perform reprise._trim_resumes(r.tasks, r.id); end if;
  end if;
  perform reprise._mark(w ->> 'holder', w ->> 'namespace', reprise._strings(w -> 'spaces'), w ->> 'source', w ->> 'act', false);
  delete from reprise._leases where key = w ->> 'holder';
  return next (select reprise._status(top) from reprise._top);
end $$;

-- A person's verdict on a write in doubt. Answers 'ok', or the state that kept it from applying.
create or replace function reprise._resolve(_id text, _namespace text, _state text, _value text, _shown text, _is_blank text)
returns setof text language plpgsql as $$
declare
  r reprise._receipts;
begin
  return next null;
  select * into r from reprise._receipts where id = _id and namespace = coalesce(_namespace, namespace) for update;
  if not found then return next 'unknown';
  elsif reprise._is_running(r) then return next 'running';
  elsif r.state = 'done' and _state <> 'done' then return next 'done';
  -- Saying "done" again, without a result, must not wipe the result that there is.
  elsif r.state = 'done' and r.value is not null and _is_blank is not null then return next 'ok';
  else
    -- The receipt's lifetime starts now, however long the doubt lasted.
    update reprise._receipts set state = _state, value = _value, shown = _shown,
      settled_at = coalesce(settled_at, claimed_at), expires_at = greatest(expires_at, reprise._after(
        case when r.state = 'done' then 0 else reprise._ms(expires_at) - reprise._ms(claimed_at) end))
    where id = _id;
    if _state = 'retry' then perform reprise._trim_resumes(r.tasks, r.id);
    else perform reprise._mark(gen_random_uuid()::text, r.namespace, r.spaces, r.tool, case when r.once <> 'session' then r.act end, false);
    end if;
    return next 'ok';
  end if;
end $$;
