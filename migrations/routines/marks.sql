-- Freshness. The clock is the highest `seq` among committed marks. A read is stamped with the clock before its tool
-- runs; a write is marked with the clock plus one after it took effect; a mark above a stamp outdates the read.
-- Whoever sees the clock at or above a mark's `seq` took a snapshot after that mark's statement began, and so after
-- its effect. This needs neither transaction ids nor wall time, so it survives a restore and a failover.
--
-- A write in flight, and a mark inside someone else's transaction, cannot know its place yet. It is *open*: its `seq`
-- is above every stamp until it ends, or until a later statement sees it committed and settles it.

create or replace function reprise._now() returns timestamptz language sql stable parallel safe
as $$ select statement_timestamp() $$;

create or replace function reprise._ms(at timestamptz) returns bigint language sql stable parallel safe
as $$ select (date_part('epoch', at) * 1000)::bigint $$;

create or replace function reprise._time(ms float8) returns timestamptz language sql immutable parallel safe
as $$ select to_timestamp(float8smaller(ms, 253402300799000) / 1000) $$;

create or replace function reprise._after(ms float8) returns timestamptz language sql stable parallel safe
as $$ select reprise._time(reprise._ms(reprise._now()) + ms) $$;

create or replace function reprise._open_seq() returns bigint language sql immutable parallel safe
as $$ select 9007199254740991 $$;

-- Not `max(seq)`, here or elsewhere: a plan for that which is made while the table is empty reads the whole index.
create or replace function reprise._clock() returns bigint language plpgsql stable as $$
begin
  return coalesce((select seq from reprise._marks where seq < reprise._open_seq() order by seq desc limit 1), 0);
end $$;

-- The highest `seq`, open marks included. Nothing stamped at or above it can be outdated.
create or replace view reprise._top as
select coalesce((select seq from reprise._marks order by seq desc limit 1), 0) as top offset 0;

create or replace function reprise._open_status() returns text language plpgsql stable as $$
begin
  return reprise._clock() || case when exists (
    select from reprise._invalidations i
    where i.open and not exists (select from reprise._leases l where l.key = i.id and l.until > reprise._now())
  ) then ',unsettled' else '' end;
end $$;

-- The first row of most answers: the time, the clock, and whether open marks are waiting to be settled.
create or replace function reprise._status(top bigint) returns text language sql stable as $$
  select concat(reprise._ms(reprise._now()), ',', case when top < reprise._open_seq() then top::text else reprise._open_status() end)
$$;

-- The tags that a write to `space` leaves; src/values/spaces.ts has the reader's side.
create or replace function reprise._tags(space text) returns text[] language plpgsql immutable strict as $$
declare
  path text := '';
  segment text;
  tags text[] := array['>'];
begin
  foreach segment in array string_to_array(translate(space, E'\x1c\x1d\x1e\x1f', repeat(chr(65533), 4)), '/') loop
    continue when segment = '';
    exit when right(segment, 1) = '*' or cardinality(tags) > 16 or length(path) + length(segment) >= 400;
    path := case path when '' then segment else path || '/' || segment end;
    tags := tags || ('>' || path);
  end loop;
  return tags || ('=' || path);
end $$;

-- Only appends, so it never waits for another transaction. A second call with one id adds spaces to it.
create or replace function reprise._mark(_id text, _namespace text, _spaces text[], _source text, _act text, _open boolean)
returns void language plpgsql as $$
declare
  _seq bigint := case when _open then reprise._open_seq() else reprise._clock() + 1 end;
begin
  if cardinality(_spaces) = 0 then return; end if;
  insert into reprise._invalidations as i (id, namespace, spaces, source, open, at)
  values (_id, _namespace, _spaces, _source, _open, reprise._now())
  on conflict (id) do update set
    spaces = case when _open then i.spaces || _spaces else _spaces end, open = _open, at = excluded.at;
  if not _open then
    delete from reprise._marks where seq = reprise._open_seq() and invalidation = _id;
  end if;
  insert into reprise._marks (namespace, tag, seq, invalidation, act)
  select distinct _namespace, tag collate "C", _seq, _id, _act from unnest(_spaces) space, unnest(reprise._tags(space)) tag;
end $$;

-- Gives a place on the clock to open marks whose transaction has committed or whose writer has died.
create or replace function reprise._settle() returns setof text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  with due as (
    select i.id from reprise._invalidations i
    where i.open and not exists (select from reprise._leases l where l.key = i.id and l.until > reprise._now())
    limit 2000 for update skip locked
  ), closed as (
    update reprise._invalidations i set open = false where i.id = any (array(select id from due))
  )
  update reprise._marks m set seq = (select reprise._clock() + 1)
  where m.seq = reprise._open_seq() and m.invalidation = any (array(select id from due));
  return next (select reprise._status(top) from reprise._top);
end $$;

-- The latest mark above each probe's stamp, as a JSON array of [tag, seq, source, spaces], or null if there is none.
-- Its callers pin its plan: SET clauses of its own would be paid for on every row.
create or replace function reprise._probe(_namespace text, _probes text, _acts text) returns text
language plpgsql stable as $$
declare
  stamps jsonb := _probes;
  excused jsonb;
begin
  -- Mostly there is none, and this query starts in a fraction of the time of the next.
  perform from (select jsonb_object_keys(stamps) collate "C" as key) p cross join lateral (
    select from reprise._marks where namespace = any (array[_namespace, '']) and tag = p.key and seq > (stamps -> p.key)::bigint
    order by namespace, tag, seq limit 1
  ) m limit 1;
  if not found then return null; end if;
  excused := coalesce(_acts, '{}');
  return (
    select json_agg(json_build_array(p.key, m.seq, i.source, i.spaces[1:3]))
    from json_each_text(_probes::json) p
    cross join (values (_namespace), ('')) n (name)
    cross join lateral (
      select seq, invalidation from reprise._marks
      where namespace = n.name collate "C" and tag = p.key collate "C" and seq > p.value::bigint
        and (act is null or not excused ? act)
      order by namespace desc, tag desc, seq desc limit 1
    ) m
    left join lateral (select source, spaces from reprise._invalidations where id = m.invalidation limit 1) i on true
  );
end $$;

-- The same for the views. It runs as its owner, so that they work for a role that cannot read the tables.
create or replace function reprise._outdated(_namespace text, _probes text, _acts text) returns text
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return reprise._probe(_namespace, _probes, _acts);
end $$;

-- One row per request [namespace, stamp, probes, acts].
create or replace function reprise._check(requests text) returns setof text language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  top bigint := (table reprise._top);
  request text;
  f text[];
begin
  return next reprise._status(top);
  foreach request in array string_to_array(requests, E'\x1e') loop
    f := string_to_array(request, E'\x1f', '');
    return next case when f[2]::bigint < top then reprise._probe(f[1], f[3], f[4]) end;
  end loop;
end $$;

create or replace function reprise.invalidate(spaces text[], namespace text default null) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if spaces is null or array_position(spaces, null) is not null then
    raise exception 'reprise.invalidate: a key space is null' using errcode = 'null_value_not_allowed',
      hint = 'Pass a path such as ''orders/acme'', or ''*'' for everything.';
  end if;
  perform reprise._mark(gen_random_uuid()::text, coalesce(namespace, ''), spaces, 'reprise.invalidate()', null, true);
end $$;

create or replace function reprise.invalidate(space text, namespace text default null) returns void
language sql security definer set search_path = pg_catalog, pg_temp
as $$ select reprise.invalidate(array[space], namespace) $$;

revoke execute on function reprise.invalidate(text[], text), reprise.invalidate(text, text) from public;
