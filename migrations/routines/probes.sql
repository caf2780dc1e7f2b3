-- The reader's side of freshness. A reader's probes are a JSON object that gives a stamp for each tag. Three things can
-- outdate it: a mark above a stamp, a pending change, and a watched table that was altered or whose watch is broken.
-- A read through a tracked client has a fourth, a changed definition, which tracked.sql looks for.
--
-- The callers pin the plans of these functions. SET clauses of their own would be paid for on every row.

-- Whether this is the default namespace of a store that has no tenants.
create or replace function reprise._is_alone(namespace text) returns boolean language plpgsql stable as $$
begin
  if namespace <> 'default' then return false; end if;
  return not exists (select from reprise._trajectories t where t.namespace < 'default')
    and not exists (select from reprise._trajectories t where t.namespace > 'default');
end $$;

-- A change that reached every namespace can name another tenant's data. Its reader is therefore told only as much of
-- the key space as it named itself, in `tag`: a read of 'orders' hears 'orders', and not 'orders/globex/17'. It hears
-- all of it if it named its own namespace, or if the store has no tenants.
create or replace function reprise._shown_space(reader text, namespace text, tag text, space text) returns text
language plpgsql stable as $$
begin
  if space is not null and (namespace <> '' or reader = any (string_to_array(substr(tag, 2), '/')) or reprise._is_alone(reader)) then
    return space;
  end if;
  return coalesce(nullif(substr(tag, 2), ''), '*');
end $$;

-- The pending changes that a tag meets: those inside its key space for '>', and those of exactly that one for '='.
create or replace function reprise._pending_under(_namespace text, tag text) returns setof reprise._pending
language sql stable as $$
  select * from reprise._pending where namespace = _namespace collate "C"
    and path >= reprise._path(substr(tag, 2)) collate "C"
    and path < case left(tag, 1) when '=' then reprise._path(substr(tag, 2)) || chr(1)
      else left(reprise._path(substr(tag, 2)), -1) || '0' end collate "C"
$$;

-- Everything that outdates the probes: the latest write for each tag, of each of the three kinds.
create or replace function reprise._causes(_namespace text, stamps jsonb, excused jsonb) returns text
language plpgsql stable as $$
begin
  return (
    select json_agg(json_build_array(p.tag, c.seq, c.source,
      array[reprise._shown_space(_namespace, n.name, p.tag, c.space)], reprise._ms(date_trunc('milliseconds', c.at))) order by c.at desc)
    from jsonb_each(stamps) p (tag, stamp), unnest(array[_namespace, '']) n (name), lateral (
      (select seq, source, space, at from reprise._marks
        where namespace = n.name collate "C" and tag = p.tag collate "C" and seq > p.stamp::bigint
          and (act is null or not excused ? act)
        order by namespace desc, tag desc, seq desc limit 1)
      union all
      (select reprise._open_seq(), (array_agg(source order by at desc))[1], (array_agg(reprise._space(path) order by at desc))[1], max(at)
        from (select * from reprise._pending_under(n.name, p.tag) where act is null or not excused ? act limit 1000) some_of_them
        where (select reprise._is_pending()) having count(*) > 0)
      union all
      (select reprise._open_seq(), reprise._watch_trouble(w), w.spaces[1], null from reprise._watches w
        where p.tag = any (w.tags) and w.namespace = n.name collate "C" and reprise._watch_trouble(w) is not null limit 1)
    ) c
  );
end $$;

-- Null if nothing outdates the probes. Otherwise a JSON array of [tag, seq, source, [key space], time in milliseconds].
-- `_acts` are the reader's own `once` writes, which do not count. Most probes find nothing, so each kind of cause is
-- first looked for with a query that starts quickly. A caller that knows `top` spares it two of the three.
create or replace function reprise._probe(_namespace text, _probes text, _acts text, top bigint default reprise._open_seq())
returns text language plpgsql stable as $$
declare
  stamps constant jsonb := _probes;
  causes text;
  is_long constant boolean := octet_length(_probes) > 600;
begin
  -- A long task reads many key spaces under a few roots, and any write under 'orders' leaves the tag '>orders'.
  if is_long then
    perform from (select jsonb_object_keys(stamps) collate "C" as key) p cross join lateral (
      select from reprise._marks where namespace = any (array[_namespace, '']) and seq > (stamps -> p.key)::bigint
        and tag = case p.key when '=' then '=' else '>' || substr(p.key, 2) end
      order by namespace desc, tag desc, seq desc limit 1
    ) m where strpos(p.key, '/') = 0 limit 1;
  end if;
  if found or not is_long then
    perform from (select jsonb_object_keys(stamps) collate "C" as key) p cross join lateral (
      select from reprise._marks where namespace = any (array[_namespace, '']) and tag = p.key and seq > (stamps -> p.key)::bigint
      order by namespace desc, tag desc, seq desc limit 1
    ) m limit 1;
  end if;
  if not found and top = reprise._open_seq() then
    perform from reprise._watches w
    where case when stamps ?| w.tags and w.namespace in (_namespace, '') then reprise._watch_trouble(w) is not null end limit 1;
    if not found and reprise._is_pending() then
      perform from (select jsonb_object_keys(stamps) as tag) p, (select unnest(array[_namespace, '']) as name) n,
        lateral (select from reprise._pending_under(n.name, p.tag) limit 1) c limit 1;
    end if;
  end if;
  if found then causes := reprise._causes(_namespace, stamps, coalesce(_acts, '{}')::jsonb); end if;
  if _probes is null or strpos(_probes, '">pg_catalog:') = 0 then return causes; end if;
  return reprise._with_redefinitions(causes, _probes);
end $$;

-- The keys in the index `_marks_key` under which a write to these probes leaves a mark: each tag behind its namespace.
-- Every write leaves the tag '>', so that key stands for all the writes that reached every namespace.
-- Long probes get no keys, and neither do those of a tracked read, whose definitions can change without a mark.
create or replace function reprise._mark_keys(_namespace text, _probes text, _stamp bigint)
returns table (keys text[]) language sql stable as $$
  select case when _stamp >= 0 and octet_length(_probes) <= 2000
    then array(select _namespace || json_object_keys(_probes::json)) || '>'::text end
$$;

-- `_probe` as one row that the planner inlines, for the statements that serve a hit. `_stamp` is the oldest stamp in the
-- probes. Most results have no mark above even that, and one scan of their `_keys` shows so.
create or replace function reprise._outdating(_namespace text, _probes text, _keys text[], _stamp bigint, _acts text, _top bigint)
returns table (marks text) language sql stable as $$
  select case when _stamp < _top and (_top = reprise._open_seq() or _keys is null or (
    select true from reprise._marks where namespace || tag = any (_keys) and seq > _stamp order by namespace || tag limit 1)
  ) then reprise._probe(_namespace, _probes, _acts, _top) end
$$;

-- An export of chosen tasks holds only the marks that those tasks probe. This adds the marks of their roots, which
-- `_probe` and `_outdating` rely on. It runs after every import, and here for the imports that an earlier schema made.
create or replace function reprise._mark_roots() returns void language sql as $$
  insert into reprise._marks (namespace, tag, seq, invalidation, act, source, space, at)
  select namespace, root, seq, invalidation, act, source, space, at from (
    select distinct on (namespace, root, act) *
    from (select *, unnest(array['>', '>' || split_part(substr(tag, 2), '/', 1)]) as root from reprise._marks) m
    order by namespace, root, act, seq desc
  ) latest where not exists (
    select from reprise._marks where namespace = latest.namespace and tag = latest.root and seq >= latest.seq offset 0)
  on conflict do nothing
$$;

select reprise._mark_roots();

-- `_probe` for the views. It runs as its owner, so that they work for a role that cannot read the tables.
create or replace function reprise._outdated(_namespace text, _probes text, _acts text) returns text
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return reprise._probe(_namespace, _probes, _acts);
end $$;

-- The tags of all that has no place on the clock yet, for a view that rules out many recordings at once.
create or replace view reprise._open_tags as
select namespace, unnest(reprise._tags(path)) collate "C" as tag
from (select distinct namespace, path from reprise._pending where exists (select from reprise._leaders)) p
union all
select namespace, unnest(tags) from reprise._watches w where reprise._watch_trouble(w) is not null;
