-- What a person says about a write in doubt. An answer is about one try, and must not be applied to another.

-- Keeps recordings and failed attempts from handing out a result that was given by hand and has been corrected.
-- The write is then asked for again, and its receipt answers. No other step is touched.
create or replace function reprise._withdraw_result(r reprise._receipts) returns void language sql as $$
  with barred as (
    update reprise._steps s set meta = left(s.meta, -1) || ',"barred":"its receipt was corrected"}'
    from reprise._trajectories t
    where t.namespace = r.namespace and t.recorded_at >= r.claimed_at - interval '1 second' and s.recording = t.recording
      and strpos(s.meta, r.id) > 0
    returning t.task
  )
  -- `run` is part of a recording's head, so engines that have it in memory load it again.
  update reprise._trajectories set replayable = false, run = gen_random_uuid() where task in (table barred);
  delete from reprise._resumes where strpos(meta, r.id) > 0;
$$;

-- Answers 'ok', or what kept the answer from applying: see `obstacles` in src/engine/write/resolve.ts.
-- `_try` is 0 if the answer names none, and `_blank` is the stored form of no result.
create or replace function reprise._resolve(
  _namespace text, _receipt text, _try float8, _corrects boolean, _state text, _value text, _shown text, _blank text
) returns text language plpgsql as $$
declare
  r reprise._receipts;
begin
  select * into r from reprise._receipts where id = _receipt and namespace = coalesce(_namespace, namespace) for update;
  if not found then return 'unknown';
  elsif _try > 0 and _try <> r.tries then return 'outdated';
  -- Once an answer has let the write run again, an answer without a try's number could be meant for either try.
  elsif _try = 0 and r.was_resolved then return 'unnamed';
  elsif reprise._is_running(r) then return 'running';
  elsif r.state = 'done' and r.resolved_at is null and _state = 'retry' then return 'done';
  elsif r.state = _state and (_state = 'retry' or r.value = _value) then return 'ok';
  elsif _corrects then null;
  -- Saying "done" again, without a result, must not wipe the result that there is.
  elsif r.state = 'done' and r.value is not null and _value = _blank then return 'ok';
  elsif r.state = 'done' and r.resolved_at is null then
    if r.value is not null then return 'known'; end if;
  elsif r.state = 'done' and _state = 'retry' then return 'answered';
  -- No other change of an answer can repeat the write. But a caller that names a try is told that it was already answered.
  elsif r.resolved_at is not null and _try > 0 and r.value is distinct from _blank then return 'answered';
  end if;

  -- The receipt's lifetime starts now, however long the doubt lasted. A success that the tool reported stays one.
  update reprise._receipts set state = _state, value = _value, shown = _shown,
    resolved_at = case when r.state <> 'done' or r.resolved_at is not null then reprise._now() end,
    settled_at = coalesce(settled_at, claimed_at), expires_at = greatest(expires_at, reprise._after(
      case when r.state = 'done' then 0 else reprise._ms(expires_at) - reprise._ms(claimed_at) end))
  where id = _receipt;
  if r.state = 'done' then perform reprise._withdraw_result(r); end if;
  if _state = 'retry' then perform reprise._trim_resumes(r.tasks, r.id);
  elsif r.state <> 'done' then
    -- The write may have taken effect at any time until now.
    perform reprise._mark(gen_random_uuid()::text, r.namespace, r.spaces, 'the resolution of ' || r.tool,
      case when r.once <> 'session' then r.act end, false);
  end if;
  return 'ok';
end $$;
