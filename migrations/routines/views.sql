-- The SQL interface. Views may gain columns, at the end; they never lose or change one.

-- Null for a damaged row, so that it cannot fail a whole query.
create or replace function reprise._jsonb(value text) returns jsonb language plpgsql immutable strict as $$
begin
  return nullif(value, '')::jsonb;
exception when data_exception or program_limit_exceeded then
  return null;
end $$;

-- These run as their owner, so that the views work for a role that cannot read the tables. None changes anything.
create or replace function reprise._last_mark() returns bigint language sql stable security definer
set search_path = pg_catalog, pg_temp as $$ select reprise._top() $$;

-- A write whose process has gone is in doubt, though nobody was left to say so.
create or replace function reprise._receipt_state(state text, holder text) returns text language sql stable
security definer set search_path = pg_catalog, pg_temp as $$
  select case when state = 'running' and not exists (
    select from reprise._leases l where l.key = $2 collate "C" and l.until > reprise._now()
  ) then 'doubt' else state end
$$;

create or replace function reprise._status_of(expires_at timestamptz, valid_until timestamptz, stamp bigint,
  last_mark bigint, namespace text, probes text, acts text) returns text language sql stable as $$
  select case when expires_at <= reprise._now() then 'expired'
    when valid_until <= reprise._now() then 'stale'
    when stamp < last_mark and reprise._outdated(namespace, probes, acts) is not null then 'stale'
    else 'fresh' end
$$;

create or replace view reprise.trajectories as
select t.namespace::text collate "default" as namespace, t.task_key,
  reprise._status_of(t.expires_at, t.valid_until, t.stamp, (select reprise._last_mark()), t.namespace, t.probes, t.acts)
    as status,
  t.step_count, t.hits, t.recorded_at, t.expires_at, t.duration_ms, t.replayable
from reprise._trajectories t;

create or replace view reprise.steps as
select t.namespace::text collate "default" as namespace, t.task_key, s.position, s.tool, s.kind,
  reprise._jsonb(s.args) as args,
  reprise._jsonb(coalesce(s.shown, s.value)) as result,
  array(select r ->> 0 from jsonb_array_elements(reprise._jsonb(s.meta) -> 'reads') r) as reads,
  reprise._strings(reprise._jsonb(s.meta) -> 'writes') as writes,
  (select case when m is null then 'damaged'
    when m ->> 'status' <> 'ok' then m ->> 'status'
    when m ? 'barred' then 'live'
    when reprise._ms(reprise._now()) >= least(reprise._ms(t.expires_at), (m -> 'until')::float8,
      (m -> 'oldest')::float8 + reprise._ms(t.expires_at) - reprise._ms(t.recorded_at)) then 'expired'
    when reprise._outdated(t.namespace, s.probes, t.acts) is not null then 'stale'
    else 'fresh' end from reprise._jsonb(s.meta) m) as status,
  s.duration_ms,
  (reprise._jsonb(s.meta) -> 'parent')::int as parent,
  reprise._jsonb(s.meta) ->> 'source' as source,
  reprise._jsonb(s.meta) ->> 'reason' as reason
from reprise._trajectories t join reprise._steps s on s.recording = t.recording;
