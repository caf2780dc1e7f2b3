-- The per-call cache. Requests and answers are text: rows are separated by 0x1e and fields by 0x1f, which JSON text
-- never holds, so a result is never escaped or parsed on its way. src/store/ has the other side of each.
--
-- The SET clauses pin index plans that are made once per connection, whatever the statistics say about a young table.
--
-- A key's result is that of its row in `_entries`, or else of the latest step that was published under it. So a task
-- stores each result once, and needs a row in `_entries` only to blank an earlier one.

-- Meta, value and the marks that outdate it. The planner inlines these three.
create or replace function reprise._answer(meta text, value text, namespace text, probes text, is_older boolean)
returns text language sql stable as $$
  select meta || concat(E'\x1f', value, E'\x1f', case when is_older then reprise._probe(namespace, probes, null) end)
$$;

create or replace function reprise._in_entries(_key text, top bigint) returns table (answer text) language sql stable as $$
  select reprise._answer(meta, value, namespace, probes, stamp < top) from reprise._entries where key = _key
$$;

-- No entry is kept for longer than this. A step that lasted longer would come back once a later entry was pruned.
create or replace function reprise._in_steps(_key text, top bigint) returns table (answer text) language sql stable as $$
  select reprise._answer(meta, value, namespace, probes, stamp < top) from reprise._steps
  where entry = _key and read_at > reprise._now() - interval '720 hours' order by read_at desc limit 1
$$;

create or replace function reprise._lookup(keys text) returns setof text language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  top bigint := (table reprise._top);
begin
  return next reprise._status(top);
  return query
  select coalesce((select answer from reprise._in_entries(key, top)), (select answer from reprise._in_steps(key, top)))
  from (select unnest(string_to_array(keys, E'\x1e'))) k (key);
end $$;

-- The same for one key, as one value, which spares a lone hit the cost of returning a set.
create or replace function reprise._lookup_one(_key text) returns text language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  result text;
begin
  select reprise._status(top) || E'\x1e' || answer into result from reprise._top, reprise._in_entries(_key, top);
  if result is null then
    select concat_ws(E'\x1e', reprise._status(top), (select answer from reprise._in_steps(_key, top))) into result from reprise._top;
  end if;
  return result;
end $$;

-- Stores rows of [key, namespace, stamp, read at, drop at, meta, value, probes], but for those whose owner is null, and
-- deletes the steps of the `dropped` recordings. What those had published moves to `_entries`. Here and in `_forget`,
-- locks are taken on steps in order of recording and position, and then on entries in order of key.
create or replace function reprise._publish(entries text, owners bigint[], dropped bigint[]) returns void language plpgsql as $$
begin
  if dropped is not null then
    perform from reprise._steps where recording = any (dropped) order by recording, position for update;
  end if;
  insert into reprise._entries as e (key, namespace, stamp, read_at, drop_at, meta, value, probes)
  select distinct on (key) * from (
    select f[1] collate "C" as key, f[2], f[3]::bigint, reprise._time(f[4]::float8) as read_at, reprise._time(f[5]::float8),
      f[6], f[7], f[8]
    from (
      select unnest(owners) as owner, string_to_array(unnest(string_to_array(entries, E'\x1e')), E'\x1f', '') as f offset 0
    ) given where owner is not null
    union all
    select entry, namespace, stamp, read_at, drop_at, meta, value, probes from reprise._steps
    where recording = any (dropped) and drop_at > reprise._now()
  ) published order by key, read_at desc
  on conflict (key) do update set stamp = excluded.stamp, read_at = excluded.read_at, drop_at = excluded.drop_at,
    meta = excluded.meta, value = excluded.value, probes = excluded.probes
  where excluded.read_at >= e.read_at or excluded.stamp > e.stamp;
  if dropped is not null then delete from reprise._steps where recording = any (dropped); end if;
end $$;

-- For src/store/key-filter.ts: this moment, and the prints of the keys that were published since the moment `seen`.
-- "*" stands for too many to tell.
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
  return query select concat(string_agg(left(key, 7), ''), E'\x1f', max(key)) collate "default"
  from (
    (select key from reprise._entries where key > after order by key limit size::int)
    union all
    (select entry from reprise._steps where entry > after and read_at is not null order by entry limit size::int)
    order by key limit size::int
  ) page;
end $$;
