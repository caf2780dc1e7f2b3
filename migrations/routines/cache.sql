-- The per-call cache. Requests and answers are text: rows are separated by 0x1e and fields by 0x1f, which JSON text
-- never holds, so a result is never escaped or parsed on its way. src/store/ has the other side of each.
--
-- The SET clauses pin index plans that are made once per connection, whatever the statistics say about a young table.

-- Each entry with its result, which is its own or that of the step which it points at.
create or replace view reprise._cache as
select e.key, e.namespace, e.stamp, coalesce(e.meta, s.meta) as meta, coalesce(e.value, s.value) as value,
  coalesce(e.probes, s.probes) as probes
from reprise._entries e left join reprise._steps s on s.recording = e.recording and s.position = e.position;

-- Meta, value and the marks that outdate it. The planner inlines it.
create or replace function reprise._entry(_key text, top bigint) returns table (entry text) language sql stable as $$
  select meta || concat(E'\x1f', value, E'\x1f', case when stamp < top then reprise._probe(namespace, probes, null) end)
  from reprise._cache where key = _key
$$;

create or replace function reprise._lookup(keys text) returns setof text language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  top bigint := (table reprise._top);
begin
  return next reprise._status(top);
  return query select (select entry from reprise._entry(key, top)) from (select unnest(string_to_array(keys, E'\x1e'))) k (key);
end $$;

-- The same for one key, as one value, which spares a lone hit the cost of returning a set.
create or replace function reprise._lookup_one(_key text) returns text language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  answer text;
begin
  select concat_ws(E'\x1e', reprise._status(top), (select entry from reprise._entry(_key, top))) into answer from reprise._top;
  return answer;
end $$;

-- What an engine's key filter (src/store/key-filter.ts) knows of a key.
create or replace function reprise._print(key text) returns text language sql immutable as $$ select left(key, 7) $$;

-- This moment, and the prints of the keys that were published since the moment `seen`. "*" stands for too many to tell.
create or replace function reprise._news(seen pg_snapshot) returns table (news text) language sql stable as $$
  select concat(pg_current_snapshot(), E'\x1f', case count(*) when 1000 then '*' else string_agg(prints, '') end)
  from (
    select prints from reprise._publications
    -- A restore brings transaction ids that this server has yet to reach.
    where xid >= pg_snapshot_xmax(seen) and xid < pg_snapshot_xmax(pg_current_snapshot())
    union all
    select prints from reprise._publications where xid = any (array(select pg_snapshot_xip(seen)))
    limit 1000
  ) published
$$;

-- The news, then the prints of a page of the keys above `after` and the last of those keys.
create or replace function reprise._keys(seen text, after text, size text) returns setof text language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return next (select reprise._status(top) from reprise._top);
  return query select news from reprise._news(seen::pg_snapshot);
  return query select concat(string_agg(reprise._print(key), ''), E'\x1f', max(key)) collate "default"
  from (select key from reprise._entries where key > after order by key limit size::int) page;
end $$;

-- Deletes the steps of these recordings. A live entry that points at one of them takes over its result. One that is
-- locked is being replaced or dropped.
create or replace function reprise._drop_steps(recordings bigint[]) returns int language plpgsql as $$
declare
  dropped int;
begin
  update reprise._entries e
  set (meta, value, probes) = (select meta, value, probes from reprise._steps where recording = e.recording and position = e.position),
    recording = null, position = null
  where key = any (array(
    select pointing.key from reprise._steps s, lateral (
      select key from reprise._entries where key = s.entry and recording = s.recording and drop_at > reprise._now()
      for update skip locked
    ) pointing
    where s.recording = any (recordings)
  ));
  delete from reprise._steps where recording = any (recordings);
  get diagnostics dropped = row_count;
  return dropped;
end $$;
