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

-- Decides whether a `once` write runs. If it does, its claim, its announcement and the steps that led to it are stored
-- together. Answers with the verdict and, for 'run' and 'done', [act, task, ran at, expires at, ms, value].
create or replace function reprise._claim(request text, steps text) returns setof text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  w jsonb := request;
  r reprise._receipts;
  verdict text := 'run';
  renewed boolean;
begin
  return next null;
  if w ? 'run' then
    update reprise._leases set until = reprise._after((w -> 'leaseMs')::float8)
    where key = w ->> 'task' and holder = w ->> 'run';
    if not found then return next 'fenced'; return; end if;
  end if;

  -- The update changes nothing: it locks and returns the row even when another claim has only just inserted it.
  insert into reprise._receipts as old (id, namespace, tool, once, call, args, spaces, act, state, holder, claimed_at, expires_at)
  values (w ->> 'receipt', w ->> 'namespace', w ->> 'source', w ->> 'once', w ->> 'call', '', '{}', w ->> 'newAct', 'retry', '',
    reprise._now(), reprise._now())
  on conflict (id) do update set state = old.state
  returning * into r;

  renewed := (r.state = 'done' and r.expires_at <= reprise._now()) or (r.state = 'retry' and r.call <> w ->> 'call');
  if renewed or r.state = 'retry' or r.holder = w ->> 'holder' then null;
  elsif r.state = 'running' and exists (select from reprise._leases where key = r.holder and until > reprise._now()) then
    verdict := 'busy';
  elsif r.call <> w ->> 'call' then verdict := 'conflict';
  elsif r.state = 'done' then verdict := 'done';
  elsif not w ? 'idempotent' then verdict := 'doubt';
  end if;

  if verdict = 'run' then
    update reprise._receipts set state = 'running', holder = w ->> 'holder', call = w ->> 'call', args = w ->> 'args',
      spaces = reprise._strings(w -> 'spaces'), task = w ->> 'task', task_key = w ->> 'taskKey',
      act = case when renewed then w ->> 'newAct' else act end, value = null, shown = null,
      claimed_at = reprise._now(), settled_at = null, expires_at = reprise._after((w -> 'ttl')::float8)
    where id = r.id returning * into r;
    insert into reprise._resumes (task, slot, meta, args, value, saved_at)
    select f[1], f[2], f[3], f[4], f[5], r.claimed_at
    from string_to_table(steps, E'\x1e') line, string_to_array(line, E'\x1f') f
    on conflict (task, slot) do update set meta = excluded.meta, args = excluded.args, value = excluded.value;
    perform reprise._announce((jsonb_build_object('act', case when r.once <> 'session' then r.act end) || w)::text);
  end if;
  return next concat(verdict, E'\x1f', r.act, E'\x1f', r.task, E'\x1f', reprise._ms(r.claimed_at), E'\x1f',
    reprise._ms(r.expires_at), E'\x1f', reprise._ms(r.settled_at) - reprise._ms(r.claimed_at), E'\x1f',
    case when verdict = 'done' then r.value end);
end $$;

-- Steps are only handed to a retry for the sake of a write that may have happened after them.
create or replace function reprise._trim_resumes(_task text) returns void language sql as $$
  delete from reprise._resumes where task = _task and saved_at > coalesce(
    (select max(claimed_at) from reprise._receipts where task = _task and state <> 'retry'), '-infinity')
$$;

-- Ends a write, however it went: marks its key spaces, settles its receipt and gives up its lease. Also serves
-- `invalidate()`, which is a write that has already happened.
create or replace function reprise._conclude(request text, _value text, _shown text) returns setof text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  w jsonb := request;
  _task text;
begin
  if w ? 'receipt' then
    update reprise._receipts set state = w ->> 'state', value = _value, shown = _shown, settled_at = reprise._now(),
      spaces = reprise._strings(w -> 'spaces')
    where id = w ->> 'receipt' and holder = w ->> 'holder' and state = 'running' returning task into _task;
    if _task is not null and w ->> 'state' = 'retry' then perform reprise._trim_resumes(_task); end if;
  end if;
  perform reprise._mark(w ->> 'holder', w ->> 'namespace', reprise._strings(w -> 'spaces'), w ->> 'source', w ->> 'act', false);
  delete from reprise._leases where key = w ->> 'holder';
  return next reprise._status(reprise._top());
end $$;

-- A person's verdict on a write in doubt. Answers 'ok', or the state that kept it from applying.
create or replace function reprise._resolve(_id text, _namespace text, _state text, _value text, _shown text)
returns setof text language plpgsql as $$
declare
  r reprise._receipts;
begin
  return next null;
  select * into r from reprise._receipts where id = _id and namespace = coalesce(_namespace, namespace) for update;
  if not found then return next 'unknown';
  elsif r.state = 'running' and exists (select from reprise._leases where key = r.holder and until > reprise._now()) then
    return next 'running';
  elsif r.state = 'done' and _state <> 'done' then return next 'done';
  else
    -- The receipt's lifetime starts now, however long the doubt lasted.
    update reprise._receipts set state = _state, value = _value, shown = _shown, holder = '',
      settled_at = coalesce(settled_at, claimed_at), expires_at = greatest(expires_at, reprise._after(
        case when r.state = 'done' then 0 else reprise._ms(expires_at) - reprise._ms(claimed_at) end))
    where id = _id;
    if _state = 'retry' then perform reprise._trim_resumes(r.task);
    else perform reprise._mark(gen_random_uuid()::text, r.namespace, r.spaces, r.tool, case when r.once <> 'session' then r.act end, false);
    end if;
    return next 'ok';
  end if;
end $$;
