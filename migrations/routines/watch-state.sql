-- What triggers cannot see: DDL, the refresh of a materialized view, and the loss of the triggers themselves.
--
-- Event triggers need a superuser, so readers look for themselves. `_watches` holds each watch by its table's name,
-- with a digest of the table's rows in the catalog. While the digest differs, every read that overlaps the watch is
-- outdated. `_settle` then marks the watch's whole key space and stores the new digest. If changes can now get past
-- the triggers, the watch is broken, and those reads stay outdated until it is made again or removed.

-- The relation that has the watch's name now. `to_regclass` would need rights on its schema.
create or replace function reprise._table_of(w reprise._watches) returns setof pg_catalog.pg_class language sql stable as $$
  select * from pg_catalog.pg_class where relname = w.table_name::name
    and relnamespace = (select oid from pg_catalog.pg_namespace where nspname = w.table_schema::name)
$$;

-- A table with its partitions and heirs, parents first.
create or replace function reprise._family(relation regclass) returns table (member regclass, kind "char")
language sql stable as $$
  with recursive family (oid, depth) as (
    select relation::oid, 0 union select inhrelid, depth + 1 from pg_catalog.pg_inherits join family on inhparent = family.oid
  )
  select oid::regclass, relkind from family join pg_catalog.pg_class using (oid) order by depth, oid
$$;

-- A catalog row's `xmin` is the transaction that last wrote it, so a change that is undone still alters the digest.
-- Vacuum and analyze leave it alone.
create or replace function reprise._version(object oid, writer xid) returns bigint language sql stable
as $$ select hashint8extended(object::bigint, writer::text::bigint) $$;

-- Renaming an enum's label or a composite's field changes what rows say, also inside an array or a domain.
create or replace function reprise._type_digest(type oid) returns numeric language plpgsql stable as $$
begin
  return (
    select case typtype
      when 'e' then (select sum(reprise._version(oid, xmin)) from pg_catalog.pg_enum where enumtypid = type)
      when 'c' then reprise._columns_digest(typrelid)
      else case when greatest(typbasetype, typelem) >= 16384 then reprise._type_digest(greatest(typbasetype, typelem)) end
    end from pg_catalog.pg_type where oid = type
  );
end $$;

-- Built-in types have ids below 16384, and never change.
create or replace function reprise._columns_digest(relation oid) returns numeric language plpgsql stable as $$
begin
  return (
    select sum(reprise._version(attnum::oid, xmin) + case when atttypid >= 16384 then coalesce(reprise._type_digest(atttypid), 0) else 0 end)
    from pg_catalog.pg_attribute where attrelid = relation and attnum > 0
  );
end $$;

-- The partitions and heirs of a table, at every depth. A partition has the columns of its parent.
create or replace function reprise._heirs_digest(parent oid, trigger_name text) returns numeric language plpgsql stable as $$
begin
  return (
    select sum(reprise._version(i.inhrelid, i.xmin) + c.digest) from pg_catalog.pg_inherits i, lateral (
      select reprise._version(c.oid, c.xmin)
        + coalesce((select sum(reprise._version(oid, xmin)) from pg_catalog.pg_trigger
          where tgrelid = c.oid and tgname between trigger_name::name and (trigger_name || '~')::name), 0)
        + case when c.relpersistence = 'u' then reprise._crash_digest() else 0 end
        + case when not c.relispartition then reprise._parents_digest(c.oid) + coalesce(reprise._columns_digest(c.oid), 0) else 0 end
        + case when c.relhassubclass then coalesce(reprise._heirs_digest(c.oid, trigger_name), 0) else 0 end as digest
      from pg_catalog.pg_class c where c.oid = i.inhrelid offset 0
    ) c where i.inhparent = parent
  );
end $$;

create or replace function reprise._parents_digest(relation oid) returns numeric language plpgsql stable as $$
begin
  return (select coalesce(sum(reprise._version(inhparent, xmin)), 0) from pg_catalog.pg_inherits where inhrelid = relation);
end $$;

-- A crash or a failover empties an unlogged table. Both also reset the server's statistics.
create or replace function reprise._crash_digest() returns numeric language sql stable
as $$ select coalesce(extract(epoch from pg_stat_get_bgwriter_stat_reset_time()), 0) $$;

-- A watch whose key space starts with the name of a materialized view stands for that view, so it follows its refresh.
create or replace function reprise._watch_digest(w reprise._watches) returns numeric language plpgsql stable as $$
declare
  digest numeric;
begin
  select coalesce(sum(part), 0) into digest from (
    select unnest(array[
      reprise._version(c.oid, (select xmin from pg_catalog.pg_class where oid = c.oid)),
      reprise._columns_digest(c.oid),
      reprise._parents_digest(c.oid),
      (select sum(reprise._version(oid, xmin)) from pg_catalog.pg_trigger
        where tgrelid = c.oid and tgname between w.trigger_name::name and (w.trigger_name || '~')::name),
      case when c.relrowsecurity then (select sum(reprise._version(oid, xmin)) from pg_catalog.pg_policy where polrelid = c.oid) end,
      case when c.relpersistence = 'u' then reprise._crash_digest() end,
      case when c.relhassubclass then reprise._heirs_digest(c.oid, w.trigger_name) end
    ]) from reprise._table_of(w) c
    union all
    select reprise._version(oid, xmin) from pg_catalog.pg_class
    where relname = regexp_replace(w.spaces[1], '^[^/.]*\.|/.*', '', 'g')::name and relkind = 'm'
  ) parts (part);
  return digest;
end $$;

-- Why the reads that overlap a watch cannot be reused, in the words of a reason. Null if they can.
create or replace function reprise._watch_trouble(w reprise._watches) returns text language plpgsql stable as $$
begin
  return case
    when w.digest is distinct from reprise._watch_digest(w) then 'a change to table ' || w.table_name || ' or its watch'
    when w.is_broken then 'table ' || w.table_name || ', whose watch is broken: see reprise.watches'
  end;
end $$;

-- Why no triggers could see all of a table's changes, if so.
create or replace function reprise._table_problem(relation regclass) returns text language sql stable as $$
  select case
    when c.relkind = 'm' then null
    when c.relkind = 'v' then format('%s is a view. Watch the tables and materialized views behind it', relation)
    when exists (select from reprise._family(relation) where kind not in ('r', 'p'))
      then format('%s is not a table, or is or has a foreign table', relation)
    when c.relpersistence = 't' then format('%s is a temporary table', relation)
    when c.relnamespace = 'reprise'::regnamespace then format('%s is one of Reprise''s own tables', relation)
    else (
      select format('%s can be written through its parent. Watch %s', member, inhparent::regclass)
      from reprise._family(relation) join pg_catalog.pg_inherits on inhrelid = member
      where inhparent not in (select member from reprise._family(relation)) limit 1
    )
  end from pg_catalog.pg_class c where c.oid = relation
$$;

-- Why a change could get past a watch, if so. A table is covered by a row trigger that always fires. It is also covered
-- by one that fires for replication, together with statement triggers on the table and on all of its parents.
create or replace function reprise._watch_problem(w reprise._watches) returns text language sql stable as $$
  with recursive members as (
    select member, kind, (select tgenabled from pg_catalog.pg_trigger where tgrelid = member and tgname = w.trigger_name || '_row') as rows,
      (select count(*) = 3 from pg_catalog.pg_trigger where tgrelid = member and tgenabled in ('O', 'A')
        and tgname in (w.trigger_name || '_insert', w.trigger_name || '_update', w.trigger_name || '_delete')) as has_statements
    from reprise._table_of(w) t, reprise._family(t.oid)
  ), without_statements (member) as (
    select member::oid from members where not has_statements
    union select inhrelid from pg_catalog.pg_inherits join without_statements on inhparent = member
  )
  select coalesce((select reprise._table_problem(t.oid) from reprise._table_of(w) t), (
    select format('the triggers on %s are missing or were disabled. Call reprise.watch again, or reprise.unwatch', member)
    from members where kind = 'r'
      and (rows = 'A' or (rows = 'R' and member not in (table without_statements))) is not true limit 1
  ))
$$;

-- Stores a watch. It has no digest yet, so it outdates whatever was read before it began.
create or replace function reprise._add_watch(relation oid, trigger_name text, arguments text[]) returns void language sql as $$
  insert into reprise._watches (table_schema, table_name, trigger_name, template, namespace, namespace_column, spaces, tags)
  select nspname, relname, trigger_name, arguments[1], arguments[2], arguments[3], spaces,
    array(select distinct unnest(reprise._tags(space)) from unnest(spaces) space)
  from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = relnamespace,
    lateral (select reprise._template_prefix(arguments[1]) || arguments[4:]) s (spaces)
  where c.oid = relation and not exists (
    select from reprise._watches w where (w.table_schema, w.table_name, w.trigger_name) = (nspname::text, relname::text, $2))
  on conflict do nothing
$$;

-- The watches that the triggers themselves tell of. A partition or an heir belongs to the watch of its parent.
create or replace view reprise._installed as
select tgrelid as relation, left(tgname, 20) as trigger_name, array(
  select convert_from(decode(argument[1], 'hex'), getdatabaseencoding())
  from regexp_matches(encode(tgargs, 'hex'), '((?:[1-9a-f].|0[1-9a-f])*)00', 'g') argument
) as arguments
from pg_catalog.pg_trigger t
where tgfoid = to_regproc('reprise._watched') and tgname ~ '^reprise_[0-9a-f]{12}_row$' and not exists (
  select from pg_catalog.pg_inherits i join pg_catalog.pg_trigger p on p.tgrelid = i.inhparent and p.tgname = t.tgname
  where i.inhrelid = t.tgrelid);

-- Stores the watches of tables that have the triggers under a name which is not known yet, as after a rename.
create or replace function reprise._adopt_watches(wait boolean) returns void language plpgsql as $$
begin
  perform reprise._add_watch(relation, trigger_name, arguments) from reprise._installed;
  perform reprise._generate_trigger(wait);
end $$;

-- Gives what has happened to the watched tables a place on the clock.
create or replace function reprise._settle_watches() returns void language plpgsql as $$
declare
  changed record;
begin
  perform from reprise._watches w where w.digest is distinct from reprise._watch_digest(w) limit 1;
  if not found then return; end if;
  perform pg_advisory_xact_lock(8243118303933133213);
  perform reprise._adopt_watches(false);
  for changed in
    update reprise._watches w set digest = reprise._watch_digest(w), is_broken = reprise._watch_problem(w) is not null
    where ctid = any (array(
      select ctid from reprise._watches w where w.digest is distinct from reprise._watch_digest(w) for update skip locked))
    returning *
  loop
    perform reprise._mark(gen_random_uuid()::text, changed.namespace, changed.spaces,
      'a change to table ' || changed.table_name || ' or its watch', null, false);
  end loop;
end $$;

create or replace view reprise.watches as
select t.oid::regclass as relation, w.table_schema collate "default" as table_schema, w.table_name collate "default" as table_name,
  w.template as space, w.spaces[1] as prefix,
  array(
    select case when c.is_exact and not p.is_day and t.relkind <> 'm' then c.attname::text collate "default" end
    from reprise._template_parts(w.template) p left join reprise._column(t.oid, p.name) c on true
    where p.name is not null order by p.n
  ) as columns,
  nullif(w.namespace, '') collate "default" as namespace, nullif(w.namespace_column, '') as namespace_column,
  case when t.oid is null then 'missing' when problem is null then 'watched' else 'broken' end as status, problem
from reprise._watches w left join reprise._table_of(w) t on true, reprise._watch_problem(w) problem;
