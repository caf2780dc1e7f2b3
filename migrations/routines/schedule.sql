-- Schedules. Workers work out when slots fall, and store each as a waiting row, up to and including the next one to
-- come. Which of them runs, where, and which are missed is decided here, by the database's time.
-- Each function takes a JSON request that names the schedule, and can be sent twice without harm.

-- One change to a schedule at a time.
create or replace function reprise._lock_schedule(r jsonb) returns void language sql
as $$ select pg_advisory_xact_lock(1919250546, hashtext((r ->> 'namespace') || E'\n' || (r ->> 'schedule'))) $$;

-- Answers with the slot from which a starting worker goes on. A new, retired or changed schedule has no past to catch up on.
create or replace function reprise._resume_schedule(request text) returns setof text language sql stable as $$
  select json_build_object('now', reprise._ms(reprise._now()), 'last', (
    select case when cron = r ->> 'cron' and timezone = r ->> 'timezone' and state <> 'retired'
      then reprise._ms(scheduled_at) end
    from reprise._slots where namespace = r ->> 'namespace' and schedule = r ->> 'schedule' and planned
    order by scheduled_at desc limit 1
  ))::text from cast(request as jsonb) r
$$;

create or replace function reprise._plan_slots(request text) returns setof text language plpgsql as $$
declare
  r jsonb := request;
begin
  perform reprise._lock_schedule(r);
  delete from reprise._slots
  where namespace = r ->> 'namespace' and schedule = r ->> 'schedule' and finished_at is null
    and scheduled_at > reprise._now() and (cron, timezone) <> (r ->> 'cron', r ->> 'timezone');
  -- A worker that plans takes its schedule out of retirement.
  delete from reprise._slots
  where namespace = r ->> 'namespace' and schedule = r ->> 'schedule' and state = 'retired'
    and scheduled_at >= least(reprise._now(), reprise._time((r #> '{slots,0,at}')::float8));
  insert into reprise._slots as s (namespace, schedule, scheduled_at, local_date, cron, timezone, state, planned, free_at)
  select r ->> 'namespace', r ->> 'schedule', reprise._time(at), date, r ->> 'cron', r ->> 'timezone', 'waiting', true,
    reprise._time(at)
  from jsonb_to_recordset(r -> 'slots') as slot (at float8, date text)
  on conflict (namespace, schedule, scheduled_at) do update set planned = true where not s.planned;
  return next 'null';
end $$;

-- Queues one slot for a backfill. Answers false if the slot is done and is not to run again.
create or replace function reprise._queue_slot(request text) returns setof text language plpgsql as $$
declare
  r jsonb := request;
  _at timestamptz := reprise._time((r -> 'at')::float8);
begin
  perform reprise._lock_schedule(r);
  insert into reprise._slots as s
    (namespace, schedule, scheduled_at, local_date, cron, timezone, state, planned, backfill, free_at)
  values (r ->> 'namespace', r ->> 'schedule', _at, r ->> 'date', r ->> 'cron', r ->> 'timezone', 'waiting', false, true, _at)
  on conflict (namespace, schedule, scheduled_at) do update
  set state = 'waiting', backfill = true, attempts = 0, holder = null, finished_at = null, free_at = _at
  where s.state in ('missed', 'failed', 'retired') or s.state = 'waiting' and s.holder is null
    or s.state = 'done' and (r -> 'again')::boolean;
  return query select (state <> 'done')::text from reprise._slots
  where namespace = r ->> 'namespace' and schedule = r ->> 'schedule' and scheduled_at = _at;
end $$;

-- Gives `holder` the oldest slot that may run, unless one of this schedule is running. A scheduler says in `next` how
-- far it has planned, and gets nothing once that is past, since the newest due slot may not be stored yet. A backfill
-- names its one slot in `only`.
create or replace function reprise._claim_slot(request text) returns setof text language plpgsql as $$
declare
  r jsonb := request;
  _namespace text collate "C" := r ->> 'namespace';
  _schedule text collate "C" := r ->> 'schedule';
  _only timestamptz := to_timestamp((r ->> 'only')::float8 / 1000);
  _now timestamptz := reprise._now();
  _lease float8 := r -> 'leaseMs';
  slot reprise._slots;
  abandoned json;
  missed json;
begin
  if reprise._ms(_now) >= (r ->> 'next')::bigint then
    return next json_build_object('now', reprise._ms(_now), 'behind', true);
    return;
  end if;
  perform reprise._lock_schedule(r);

  -- A lease also lapses while the database is down, so its holder gets a moment to show that it is alive.
  with lapsed as (
    update reprise._slots set state = 'waiting', error = 'its worker stopped answering', free_at = reprise._after(_lease / 3)
    where namespace = _namespace and schedule = _schedule and finished_at is null and state = 'running' and free_at <= _now
  ), spent as (
    update reprise._slots set state = 'failed', finished_at = _now
    where namespace = _namespace and schedule = _schedule and finished_at is null and state = 'waiting'
      and holder is not null and free_at <= _now and attempts > (r -> 'retries')::integer
    returning scheduled_at, local_date, attempts, error
  )
  select json_agg(json_build_object('at', reprise._ms(scheduled_at), 'date', local_date, 'attempt', attempts, 'error', error))
  into abandoned from spent;

  if _only is null and r ->> 'catchUp' <> 'all' then
    with passed as (
      update reprise._slots set state = 'missed', finished_at = _now
      where namespace = _namespace and schedule = _schedule and finished_at is null and started_at is null and not backfill
        and scheduled_at < greatest(
          case when r ->> 'catchUp' = 'none' then _now - interval '1 minute' end,
          (select max(scheduled_at) from reprise._slots
            where namespace = _namespace and schedule = _schedule and planned and scheduled_at <= _now))
      returning scheduled_at
    )
    select json_build_object('count', count(*), 'first', reprise._ms(min(scheduled_at)), 'last', reprise._ms(max(scheduled_at)))
    into missed from passed having count(*) > 0;
  end if;

  -- An attempt that has a holder may still be under way.
  select * into slot from reprise._slots
  where namespace = _namespace and schedule = _schedule and finished_at is null and holder is not null and free_at > _now
  order by holder = r ->> 'holder' desc limit 1;
  if not found then
    update reprise._slots
    set state = 'running', holder = r ->> 'holder', worker = r ->> 'worker', attempts = attempts + 1, started_at = _now,
      free_at = reprise._after(_lease)
    where namespace = _namespace and schedule = _schedule and finished_at is null and scheduled_at = (
      select scheduled_at from reprise._slots
      where namespace = _namespace and schedule = _schedule and finished_at is null and free_at <= _now
        and coalesce(scheduled_at = _only, not backfill)
      order by scheduled_at limit 1)
    returning * into slot;
  end if;

  return next json_build_object('now', reprise._ms(_now), 'abandoned', abandoned, 'missed', missed,
    'slot', case when slot.holder = r ->> 'holder' then json_build_object(
      'at', reprise._ms(slot.scheduled_at), 'date', slot.local_date, 'timezone', slot.timezone, 'attempt', slot.attempts,
      'backfill', slot.backfill) end,
    'wakeAt', case when slot.holder is null then (
      select reprise._ms(min(free_at)) from reprise._slots
      where namespace = _namespace and schedule = _schedule and finished_at is null and free_at > _now) end,
    'ended', (
      select json_build_object('status', case state when 'done' then state else 'failed' end, 'error', error) from reprise._slots
      where namespace = _namespace and schedule = _schedule and scheduled_at = _only and finished_at is not null));
end $$;

-- The holder's word on its attempt: still `running`, `done`, `failed`, or `waiting` for another. `afterMs` is the lease
-- or the pause before that other. Answers false if the slot has passed to someone else.
create or replace function reprise._update_slot(request text) returns setof text language plpgsql as $$
declare
  r jsonb := request;
  _state text := r ->> 'state';
begin
  perform reprise._lock_schedule(r);
  update reprise._slots set state = _state, error = r ->> 'error', free_at = reprise._after((r -> 'afterMs')::float8),
    holder = case when _state = 'running' then holder end,
    attempts = attempts - (r ? 'uncounted')::integer,
    finished_at = case when _state in ('done', 'failed') then reprise._now() end
  where namespace = r ->> 'namespace' and schedule = r ->> 'schedule'
    and scheduled_at = reprise._time((r -> 'at')::float8) and holder = r ->> 'holder';
  return next found::text;
end $$;

-- Closes the slots that no worker holds, and answers how many. They stay as rows, so retention treats them like any other.
create or replace function reprise.retire(schedule text, namespace text default 'default') returns integer
language plpgsql as $$
declare
  closed integer;
begin
  perform reprise._lock_schedule(jsonb_build_object('namespace', namespace, 'schedule', schedule));
  if not exists (select from reprise._slots s where s.namespace = retire.namespace and s.schedule = retire.schedule) then
    raise exception 'reprise.retire: namespace "%" has no schedule "%"; reprise.slots has the names', namespace, schedule
      using errcode = 'undefined_object';
  end if;
  update reprise._slots s set state = 'retired', holder = null, finished_at = reprise._now()
  where s.namespace = retire.namespace and s.schedule = retire.schedule and s.finished_at is null
    and (s.holder is null or s.free_at <= reprise._now());
  get diagnostics closed = row_count;
  return closed;
end $$;

create or replace view reprise.slots as
select namespace::text, schedule::text, scheduled_at, local_date::date, cron, timezone,
  case
    when finished_at is not null then state
    when holder is not null then case when state = 'running' and free_at > reprise._now() then 'running' else 'interrupted' end
    when scheduled_at > reprise._now() then 'upcoming'
    when attempts > 0 and free_at > reprise._now() then 'retrying'
    else 'overdue'
  end as status,
  attempts, backfill, worker, error, started_at, finished_at,
  case when state = 'waiting' then free_at end as next_attempt_at
from reprise._slots;

comment on view reprise.slots is 'One row for each time that a schedule was due, and one for the next time.';
comment on column reprise.slots.namespace is 'The namespace of the engine that runs the schedule.';
comment on column reprise.slots.schedule is 'The name of the schedule.';
comment on column reprise.slots.scheduled_at is 'When the slot falls.';
comment on column reprise.slots.local_date is 'The date of scheduled_at in the time zone. The job gets it as slot.date.';
comment on column reprise.slots.cron is 'The cron expression that gave the slot.';
comment on column reprise.slots.timezone is 'The time zone in which the expression was read.';
comment on column reprise.slots.status is 'upcoming; overdue (due, and no worker has taken it); running; retrying; interrupted (its worker stopped answering); done; failed (no attempts left); missed (passed over by the catch-up policy); or retired (closed by reprise.retire).';
comment on column reprise.slots.attempts is 'How often it was started, leaving out attempts that a shutdown handed back. A backfill counts from zero again.';
comment on column reprise.slots.backfill is 'Whether a backfill asked for it.';
comment on column reprise.slots.worker is 'The host and process id of the latest attempt.';
comment on column reprise.slots.error is 'Why the latest attempt did not succeed, with secrets masked.';
comment on column reprise.slots.started_at is 'When the latest attempt started.';
comment on column reprise.slots.finished_at is 'When it became done, failed, missed or retired.';
comment on column reprise.slots.next_attempt_at is 'The earliest time at which a waiting slot may start.';
