-- The writer's side of freshness: how a write becomes marks. clock.sql has the rules of the order.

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
