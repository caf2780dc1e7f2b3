-- The per-call cache, and the check of a result's reads. src/store/cache.ts calls these.
--
-- A routine that takes arrays serves a batch of requests, with one element of each array for each request.
-- The SET clauses pin index plans that are made once per connection, whatever the statistics say about a young table.

-- A list of JSON texts or digests, which come with U+001E between them so that they need no escaping. An empty one is null.
create or replace function reprise._list(texts text) returns text[] language sql immutable parallel safe
as $$ select string_to_array(texts, E'\x1e', '') $$;

-- Lets this transaction commit without waiting for the disk, for what a crash may safely lose. A server writes it within
-- a second all the same. The embedded store has nothing that would, so it asks for the wait.
create or replace function reprise._skip_sync() returns text language sql
as $$ select set_config('synchronous_commit', coalesce(current_setting('reprise.minor_commit', true), 'off'), true) $$;

-- One row for each key: an entry, if there is one, and the marks that outdate it. The first row also has the status.
create or replace function reprise._lookup(_keys text) returns table (status text, meta text, value text, marks text)
language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  top constant bigint := (table reprise._top);
begin
  return query
  select case when k.n = 1 then reprise._status(top) end, e.meta, e.value, o.marks
  from unnest(reprise._list(_keys)) with ordinality k (key, n)
  left join lateral (select * from reprise._entries where key = k.key offset 0) e on true,
  reprise._outdating(e.namespace, e.probes, e.mark_keys, e.stamp, null, top) o;
end $$;

-- The same for one key, which spares a lone hit the cost of a set.
create or replace function reprise._lookup_one(_key text, out status text, out meta text, out value text, out marks text)
language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  select reprise._status(top), e.meta, e.value, o.marks into status, meta, value, marks
  from reprise._top left join reprise._entries e on e.key = _key,
    reprise._outdating(e.namespace, e.probes, e.mark_keys, e.stamp, null, top) o;
end $$;

-- For offline mode, to which an entry's age, its marks and the default version at the end of its key are all the same.
create or replace function reprise._lookup_offline(_key text, _prefix text, out status text, out meta text, out value text, out marks text)
language sql stable as $$
  select null, e.meta, e.value, null from reprise._entries e
  where e.key = _key or (e.key >= _prefix and e.key < _prefix || '~')
  order by e.key = _key desc, e.read_at desc, e.key desc limit 1
$$;

-- Stores entries. Of two results for one key, the one that was read later stays.
create or replace function reprise._publish(
  _keys text[], _namespaces text[], _stamps bigint[], _read_at float8[], _drop_at float8[], _metas text, _values text, _probes text
) returns text language plpgsql set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  -- An entry that a crash loses is only a miss.
  perform reprise._skip_sync();
  insert into reprise._entries as e (key, namespace, stamp, read_at, drop_at, meta, value, probes, mark_keys)
  select distinct on (key collate "C") key, namespace, stamp, reprise._time(read_at), reprise._time(drop_at), meta, value, probes,
    (select keys from reprise._mark_keys(namespace, probes, stamp))
  from unnest(_keys, _namespaces, _stamps, _read_at, _drop_at, reprise._list(_metas), reprise._list(_values), reprise._list(_probes))
    given (key, namespace, stamp, read_at, drop_at, meta, value, probes)
  -- Rows are locked in order of key, here and in `_forget`.
  order by key collate "C", read_at desc
  on conflict (key) do update set stamp = excluded.stamp, read_at = excluded.read_at, drop_at = excluded.drop_at,
    meta = excluded.meta, value = excluded.value, probes = excluded.probes, mark_keys = excluded.mark_keys
  where excluded.read_at >= e.read_at or excluded.stamp > e.stamp;
  return null;
end $$;

-- The status, and then for each request the marks that outdate its reads.
create or replace function reprise._check(_namespaces text[], _stamps bigint[], _probes text, _excused text)
returns setof text language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  top constant bigint := (table reprise._top);
  probes constant text[] := reprise._list(_probes);
  excused constant text[] := reprise._list(_excused);
begin
  return next reprise._status(top);
  for i in 1 .. cardinality(_namespaces) loop
    return next case when _stamps[i] < top then reprise._probe(_namespaces[i], probes[i], excused[i], top) end;
  end loop;
end $$;
