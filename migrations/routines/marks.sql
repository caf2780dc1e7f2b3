-- The writer's side of freshness: how a write or an outside change becomes marks. clock.sql has the rules of the order.

-- A key space without its empty segments, cut before a wildcard and at the limits. Everything is ''.
create or replace function reprise._trimmed(space text) returns text language plpgsql immutable strict as $$
declare
  path text;
  segment text;
  depth int;
begin
  -- Most need no change. One that is this short has at most 16 segments.
  if length(translate(space, E'*\x1c\x1d\x1e\x1f', '')) = length(space) and length(space) <= 32 and strpos('/' || space || '/', '//') = 0
  then return space; end if;
  path := '';
  depth := 0;
  foreach segment in array string_to_array(translate(space, E'\x1c\x1d\x1e\x1f', repeat(chr(65533), 4)), '/') loop
    continue when segment = '';
    depth := depth + 1;
    exit when right(segment, 1) = '*' or depth > 16 or length(path) + length(segment) >= 400;
    path := case path when '' then segment else path || '/' || segment end;
  end loop;
  return path;
end $$;

-- `_pending` keeps 'orders/acme' as '/orders/acme/', so that all of the key spaces inside one are a range of its index.
create or replace function reprise._path(trimmed text) returns text language sql immutable
as $$ select replace('/' || trimmed || '/', '//', '/') $$;

create or replace function reprise._space(path text) returns text language sql immutable
as $$ select case path when '/' then '*' else btrim(path, '/') end $$;

create or replace function reprise._parent(path text) returns text language sql immutable
as $$ select left(path, -length(split_part(path, '/', -2)) - 1) $$;

-- The tags that a write to `space` leaves; src/values/spaces.ts has the reader's side.
create or replace function reprise._tags(space text) returns text[] language plpgsql immutable strict as $$
declare
  path text;
  segment text;
  tags text[] := array['>'];
begin
  foreach segment in array string_to_array(reprise._trimmed(space), '/') loop
    path := coalesce(path || '/', '') || segment;
    tags := tags || ('>' || path);
  end loop;
  return tags || ('=' || coalesce(path, ''));
end $$;

-- Gives changes that have taken effect the next place on the clock. Each new mark replaces the last one with its tag,
-- so the table grows with the key spaces. A mark with an `act` replaces nothing, because its own task ignores it.
create or replace function reprise._place(changes reprise._pending[]) returns void language plpgsql as $$
declare
  place constant bigint := reprise._tick();
begin
  with latest as (
    select distinct on (namespace, path, act) * from unnest(changes) order by namespace, path, act, at desc
  ), added as (
    insert into reprise._marks (namespace, tag, seq, invalidation, act, source, space, at)
    select namespace, tag, place, invalidation, act, source, reprise._space(path), at from (
      select distinct on (namespace, tag collate "C", act) * from (
        select *, unnest(array['>', '=']) || btrim(path, '/') as tag from latest
        -- Many key spaces share a parent, whose tags need working out only once.
        union all
        select *, unnest(trim_array(reprise._tags(reprise._parent(path)), 1)) from (
          select distinct on (namespace, reprise._parent(path), act) * from latest
          order by namespace, reprise._parent(path), act, at desc, path
        ) first_children
      ) tags order by namespace, tag collate "C", act, at desc, path
    ) marks
    on conflict do nothing returning namespace, tag, act
  )
  delete from reprise._marks where ctid = any (array(
    select m.ctid from added a, lateral (
      select ctid from reprise._marks where namespace = a.namespace and tag = a.tag and seq < place
      order by namespace desc, tag desc, seq desc limit 1 for update skip locked
    ) m where a.act is null
  ));
end $$;

-- Marks a write of Reprise's own: as pending while it is `_open`, and for good after that. The namespace '' is every
-- namespace. A second open call with one id adds key spaces to it. It never waits for another write.
create or replace function reprise._mark(_id text, _namespace text, _spaces text[], _source text, _act text, _open boolean)
returns void language plpgsql as $$
declare
  changes reprise._pending[];
begin
  if cardinality(_spaces) = 0 then return; end if;
  if not _open then
    delete from reprise._pending where ctid = any (array(
      select p.ctid from reprise._invalidations i, unnest(i.spaces) space, lateral (
        select ctid from reprise._pending
        where namespace = i.namespace and path = reprise._path(reprise._trimmed(space)) collate "C" and invalidation = i.id offset 0
      ) p where i.id = _id and i.open));
  end if;
  insert into reprise._invalidations as i (id, namespace, spaces, source, open, at)
  values (_id, _namespace, _spaces, _source, _open, reprise._now())
  on conflict (id) do update set
    spaces = case when _open then i.spaces || _spaces else _spaces end, open = _open, at = excluded.at;
  changes := array(
    select (_namespace, reprise._path(reprise._trimmed(space)), _id, pg_current_xact_id(), true, _source, _act, reprise._now(), null)::reprise._pending
    from unnest(_spaces) space);
  if _open then insert into reprise._pending select * from unnest(changes) on conflict do nothing;
  else perform reprise._place(changes);
  end if;
end $$;

create or replace function reprise._has_noted() returns boolean language sql stable
as $$ select current_setting('reprise.noted', true) is not distinct from 'yes' $$;

-- Notes one key space of a change inside the application's transaction. It only inserts, so it waits for nobody and
-- cannot fail a serializable transaction. The transaction's first row leads, and is settled with all the others.
--
-- This runs for every watched statement, and each line of PL/pgSQL has to be set up anew in every transaction.
create or replace function reprise._note_one(_id text, _position int, _namespace text, _path text, _source text) returns void
language plpgsql as $$
declare
  noted text;
begin
  insert into reprise._pending (namespace, path, invalidation, xid, leads, source, at, position)
  values (_namespace, _path, _id, pg_current_xact_id(), not reprise._has_noted(), _source, reprise._now(), _position);
  -- A rollback to a savepoint undoes this setting together with the row.
  noted := set_config('reprise.noted', 'yes', true);
  -- The id is random, so this holds for one row in 512.
  if (hashtext(_id) # _position) & 511 = 0 then perform reprise._settle_later(_namespace, _path, _id); end if;
end $$;

-- Notes a change of several key spaces, as one invalidation.
create or replace function reprise._note(_namespace text, _spaces text[], _source text) returns void language plpgsql as $$
declare
  _id constant text := gen_random_uuid();
begin
  perform reprise._note_one(_id, min(n)::int, _namespace, reprise._path(trimmed), _source)
  from (select reprise._trimmed(space) collate "C" as trimmed, n from unnest(_spaces) with ordinality s (space, n)) s group by trimmed;
end $$;

-- The list of invalidations. An outside change enters the table when it is settled.
create or replace view reprise._listed as
select id, namespace, spaces, source, at from reprise._invalidations
union all
select invalidation, namespace, array_agg(reprise._space(path) collate "default" order by position), source, at
from reprise._pending where position is not null and exists (select from reprise._leaders) group by invalidation, namespace, source, at;

-- Brings the list of invalidations up to date with changes that are being settled. It keeps the latest 1,000 outside
-- changes of each source, so as many old ones leave as new ones arrive.
create or replace function reprise._list(changes reprise._pending[]) returns void language plpgsql as $$
declare
  kept constant int := 1000;
  arrived record;
begin
  update reprise._invalidations set open = false where ctid = any (array(
    select ctid from reprise._invalidations
    where id = any (array(select invalidation from unnest(changes) where position is null)) for update skip locked));
  for arrived in
    with added as (
      insert into reprise._invalidations (id, namespace, spaces, source, open, at, outside)
      select invalidation, namespace, spaces, source, false, at, true from (
        select invalidation, namespace, array_agg(reprise._space(path) order by position) as spaces, source, at,
          row_number() over (partition by source collate "C" order by at desc) as n
        from unnest(changes) where position is not null group by invalidation, namespace, source, at
      ) listed where n <= kept
      on conflict do nothing returning source
    )
    select source, count(*) from added group by source
  loop
    delete from reprise._invalidations where ctid = any (array(
      select ctid from reprise._invalidations where ctid = any (array(
        select ctid from reprise._invalidations where outside and source = arrived.source
        order by source desc, at desc offset kept limit arrived.count
      )) for update skip locked));
  end loop;
end $$;

-- Settles up to `size` of the transactions and dead writes that are due, and answers with how many. It passes over
-- those that someone else is settling, and those with more than `largest` rows.
create or replace function reprise._settle_batch(size int, largest int default null) returns int language plpgsql as $$
declare
  places tid[];
  xids xid8[];
  changes reprise._pending[];
begin
  select array_agg(ctid), array_agg(distinct xid) into places, xids from (
    select ctid, xid from reprise._pending where ctid = any (array(
      select place from reprise._due d where largest is null or not exists (
        select from reprise._pending p where not p.leads and p.xid = d.xid offset largest
      ) limit size
    )) for update skip locked
  ) taken;
  if places is null then return 0; end if;

  with leaders as (delete from reprise._pending p where ctid = any (places) returning p),
    followers as (delete from reprise._pending p where ctid = any (array(
      select f.ctid from unnest(xids) due, lateral (select ctid from reprise._pending where not leads and xid = due offset 0) f
    )) returning p)
  select array(table leaders union all table followers) into changes;
  perform reprise._place(changes);

  perform reprise._list(changes);
  return cardinality(places);
end $$;

-- What an engine calls before a live read, so that the read is stamped above all that has happened so far. Engines
-- take turns: one that passed over another's batch would stamp its read too low, and miss once more.
create or replace function reprise._settle() returns setof text language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  size constant int := 20000;
  deadline constant timestamptz := clock_timestamp() + interval '2 seconds';
begin
  if exists (select from reprise._due) then
    perform pg_advisory_xact_lock(8243118303933133213);
    while reprise._settle_batch(size) = size and clock_timestamp() < deadline loop end loop;
  end if;
  perform reprise._settle_watches();
  return next (select reprise._status(top) from reprise._top);
end $$;

-- Days may pass without an engine, so now and then one of the application's own transactions settles what the others
-- have left. It does so at its commit, to hold its locks briefly.
create or replace function reprise._settle_at_commit() returns trigger language plpgsql security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off
set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  perform reprise._settle_batch(2000, 1000);
  return null;
end $$;

revoke execute on function reprise._settle_at_commit() from public;

-- The update changes nothing. It fires the trigger below, which is the only way to run something at a commit.
-- A transaction with a stricter isolation level is not asked, since it would see an old clock and could fail.
create or replace function reprise._settle_later(_namespace text, _path text, _id text) returns void language plpgsql
set enable_seqscan = off as $$
begin
  if current_setting('transaction_isolation') <> 'read committed' then return; end if;
  update reprise._pending set at = at
  where namespace = _namespace collate "C" and path = _path collate "C" and invalidation = _id collate "C";
end $$;

drop trigger if exists settle on reprise._pending;
create constraint trigger settle after update on reprise._pending deferrable initially deferred for each row
execute function reprise._settle_at_commit();
alter table reprise._pending enable always trigger settle;

create or replace function reprise.invalidate(spaces text[], namespace text default null) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if spaces is null or array_position(spaces, null) is not null then
    raise exception 'reprise.invalidate: a key space is null' using errcode = 'null_value_not_allowed',
      hint = 'Pass a path such as ''orders/acme'', or ''*'' for everything.';
  end if;
  perform reprise._note(coalesce(namespace, ''), spaces, 'reprise.invalidate()');
end $$;

create or replace function reprise.invalidate(space text, namespace text default null) returns void
language sql security definer set search_path = pg_catalog, pg_temp
as $$ select reprise.invalidate(array[space], namespace) $$;

revoke execute on function reprise.invalidate(text[], text), reprise.invalidate(text, text) from public;
