-- Triggers that turn a table's changes into open marks, inside the transaction that makes them. A watch lives in its
-- triggers' arguments (template, namespace, namespace column), so it is dumped, restored and dropped with its table.
--
-- Whatever cannot be named exactly is widened to the path before it. That can cost a hit, but never freshness, and it
-- leaves the trigger with no reason to fail.

-- SQL for a column's value as a program would print it. Null if there is no such column, or if its type has several
-- spellings. No cast that a user could have defined is called, since the trigger runs as our schema's owner.
-- The SQL gives null for a padded value, since a driver keeps the zeros or spaces and a program may drop them.
create or replace function reprise._watch_column(relation oid, name text) returns text language plpgsql stable strict
set search_path = pg_catalog, pg_temp as $$
declare
  _column name;
  _type pg_type;
begin
  name := btrim(name);
  select attname, atttypid into _column, _type.typbasetype from pg_attribute
  where attrelid = relation and attnum > 0 and not attisdropped and attname in (name, lower(name), btrim(name, '"'))
  order by attname = name desc limit 1;
  while _type.typbasetype <> 0 loop
    select * into _type from pg_type where oid = _type.typbasetype;
  end loop;
  return format(case
    when _type.typtype = 'e' then 'concat(%I)'
    when _type.oid = 'numeric'::regtype then 'case when scale(%1$I) = min_scale(%1$I) then %1$I::text end'
    when _type.oid = 'bpchar'::regtype then 'case when octet_length(%1$I) = octet_length(%1$I::text) then %1$I::text end'
    when _type.oid = any ('{text,varchar,int2,int4,int8,uuid,date,bool}'::regtype[]) then '%I::text'
  end, coalesce(_column, '')) || ' collate "C"';
end $$;

-- SQL for one segment of a template. It gives '*' for a value that is null, empty, overlong or holds a slash.
create or replace function reprise._watch_segment(relation oid, segment text) returns text language plpgsql stable as $$
begin
  return (
    select format('coalesce(%s, ''*'')', string_agg(case when part[1] is null then quote_literal(part[2]) else format(
      'case when length(%1$s) between 1 and 400 and strpos(%1$s, ''/'') = 0 then %1$s end',
      coalesce(reprise._watch_column(relation, part[1]), 'null::text')) end, ' || ' order by n))
    from regexp_matches(segment, '\{([^}]*)\}|([^{]+)', 'g') with ordinality parts (part, n)
  );
end $$;

create or replace function reprise._watched() returns trigger language plpgsql security definer
set search_path = pg_catalog, pg_temp set datestyle = iso set jit = off as $$
declare
  -- The most key spaces that one statement marks.
  most constant int := 100;
  template constant text := tg_argv[0];
  source constant text := 'table ' || tg_table_name;
  counter constant text := 'reprise.' || tg_name;
  -- The segments before the first column. Together with no namespace, they cover every row.
  fixed constant text := regexp_replace(template, '/?[^/]*\{.*', '');
  changed bigint;
  rows text;
  scope text;
  segments text[];
  sample int;
  names text[];
  spaces text[];
begin
  if tg_level = 'ROW' then
    -- Counted per transaction. A rollback to a savepoint undoes the count together with the marks.
    changed := coalesce(nullif(current_setting(counter, true), ''), '0')::int + 1;
    if changed > most + 1 then return null; end if;
    perform set_config(counter, changed::text, true);
    if changed <= most then
      rows := concat_ws(' union all ', case when tg_op <> 'DELETE' then 'select ($1).*' end,
        case when tg_op <> 'INSERT' then 'select ($2).*' end);
    end if;
  elsif tg_op <> 'TRUNCATE' then
    if tg_op = 'DELETE' then select count(*) into changed from (select from old_rows limit 10 * most) r;
    else select count(*) into changed from (select from new_rows limit 10 * most) r;
    end if;
    if changed = 0 then return null; end if;
    rows := concat_ws(' union all ', case when tg_op <> 'DELETE' then 'table new_rows' end,
      case when tg_op <> 'INSERT' then 'table old_rows' end);
  end if;

  if rows is not null and (fixed <> template or tg_argv[2] <> '') then
    scope := coalesce('case when length(' || reprise._watch_column(tg_relid, tg_argv[2]) || ') <= 200 then '
      || reprise._watch_column(tg_relid, tg_argv[2]) || ' else '''' end', quote_literal(tg_argv[1]) || '::text');
    segments := array(
      select reprise._watch_segment(tg_relid, segment) from string_to_table(template, '/') segment where segment <> '');
    -- Too many key spaces: drop the last segment and look again. A sample finds that out without reading every row.
    <<widening>>
    for depth in reverse cardinality(segments) .. cardinality(array_remove(string_to_array(fixed, '/'), '')) loop
      foreach sample in array case when changed < 10 * most then '{null}' else array[10 * most, null] end loop
        execute format('select array_agg(name), array_agg(split_part(space, ''/*'', 1)) from ('
          'select distinct %s, %s from (%s limit $3) r limit $4) d (name, space)',
          scope, coalesce(nullif(array_to_string(segments[:depth], ' || ''/'' || '), ''), '''*''::text'), rows)
        into names, spaces using new, old, sample, most + 1;
        continue widening when cardinality(spaces) > most;
      end loop;
      perform reprise._mark(gen_random_uuid()::text, name, array_agg(space), source, null, true)
      from unnest(names, spaces) d (name, space) group by name;
      return null;
    end loop;
  end if;

  perform reprise._mark(gen_random_uuid()::text, tg_argv[1],
    array[coalesce(nullif(fixed, ''), '*')] || tg_argv[3:], source, null, true);
  return null;
end $$;

-- Checked when a trigger is made, not when it fires.
revoke execute on function reprise._watched() from public;

-- A table with its partitions and heirs, parents first.
create or replace function reprise._family(relation regclass) returns table (member regclass, kind "char")
language sql stable as $$
  with recursive family (oid, depth) as (
    select relation::oid, 0 union select inhrelid, depth + 1 from pg_inherits join family on inhparent = family.oid
  )
  select oid::regclass, relkind from family join pg_class using (oid) order by depth, oid
$$;

-- Why this watch cannot work, if so.
create or replace function reprise._watch_problem(relation regclass, space text, namespace text, namespace_column text)
returns text language sql stable as $$
  select case
    when relation is null then 'the table is null'
    when exists (select from reprise._family(relation) where kind not in ('r', 'p'))
      then format('%s is a view, or is or has a foreign table. Watch the tables behind it', relation)
    when (select relnamespace = 'reprise'::regnamespace from pg_class where oid = relation)
      then format('%s is one of Reprise''s own tables', relation)
    when exists (select from pg_inherits where inhrelid = relation)
      then format('%s can be written through its parent. Watch %s', relation,
        (select min(inhparent)::regclass from pg_inherits where inhrelid = relation))
    when namespace is not null and namespace_column is not null then 'give a namespace or a namespace_column, not both'
    when length(namespace) not between 1 and 200 then 'a namespace has 1 to 200 characters'
    when length(btrim(space, '/ ')) not between 1 and 400 then 'a key space has 1 to 400 characters'
    when space !~ '^([^{}]|\{[^{}/]+\})*$' or space ~ '\$\{|(^|/):\w|\*.*\{|^\s|\s$'
      then format('%L is no template. Write it like ''orders/{shop}/{id}'', with columns in braces', space)
    else (
      select format('%s has no column "%s" of a text, integer, numeric, uuid, date, boolean or enum type', relation, name)
      from (select (regexp_matches(space, '\{([^}]*)\}', 'g'))[1] union all select namespace_column) columns (name)
      where name is not null and reprise._watch_column(relation, name) is null limit 1
    )
  end
$$;

create or replace function reprise.watch(
  relation regclass, space text default null, namespace text default null, namespace_column text default null
) returns void language plpgsql as $$
declare
  problem constant text := reprise._watch_problem(relation, space, namespace, namespace_column);
  owner constant regrole := (select relowner from pg_class where oid = relation);
  arguments text;
  t record;
begin
  if problem is not null then
    raise exception 'reprise.watch: %.', problem using errcode = 'invalid_parameter_value';
  end if;
  -- Whoever adds a partition makes a copy of the row trigger, and must not be refused.
  if (select relkind = 'p' from pg_class where oid = relation) and not has_function_privilege(owner, 'reprise._watched()', 'execute') then
    execute format('grant execute on function reprise._watched() to %s', owner);
  end if;
  -- Outside `public`, a table's key space is its name both with and without its schema.
  select concat_ws(', ', quote_literal(coalesce(space, relname)), quote_literal(coalesce(namespace, '')),
    quote_literal(coalesce(namespace_column, '')),
    case when space is null and nspname <> 'public' then quote_literal(nspname || '.' || relname) end)
  into arguments from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = relation;

  -- Statement triggers fire neither under logical replication nor on a partition that is made later. The row trigger
  -- covers both: new partitions inherit it, and on a table that has statement triggers it fires for replication alone.
  for t in
    select member, kind, event, clause, firing,
      'reprise_' || left(encode(sha256(convert_to(arguments, 'utf8')), 'hex'), 12) || '_' || suffix as name
    from reprise._family(relation) with ordinality f (member, kind, n), lateral (values
      ('row', 'insert or update or delete', 'for each row', case kind when 'p' then 'always' else 'replica' end),
      ('insert', 'insert', 'referencing new table new_rows', ''),
      ('update', 'update', 'referencing old table old_rows new table new_rows', ''),
      ('delete', 'delete', 'referencing old table old_rows', ''),
      ('truncate', 'truncate', '', 'always')
    ) triggers (suffix, event, clause, firing) order by n
  loop
    -- What is in place is left alone, so calling this at every start takes no lock.
    continue when exists (select from pg_trigger where tgrelid = t.member and tgname = t.name
      and tgenabled::text = coalesce(nullif(upper(left(t.firing, 1)), ''), 'O'));
    execute format('lock table only %s in share row exclusive mode', t.member);
    if not exists (select from pg_trigger where tgrelid = t.member and tgname = t.name) then
      execute format('create trigger %I after %s on %s %s execute function reprise._watched(%s)',
        t.name, t.event, t.member, t.clause, arguments);
    end if;
    execute format('alter table only %s enable %s trigger %I', t.member, t.firing, t.name);
  end loop;
end $$;

-- Removes a table's watches, or those with the given template. False if there was none.
create or replace function reprise.unwatch(relation regclass, space text default null) returns boolean
language plpgsql as $$
declare
  t record;
begin
  for t in
    select member, tgname from reprise._family(relation) join pg_trigger on tgrelid = member
    where tgfoid = 'reprise._watched'::regproc and tgparentid = 0
      and (space is null or position(convert_to(space, getdatabaseencoding()) || '\x00'::bytea in tgargs) = 1)
  loop
    execute format('drop trigger if exists %I on %s', t.tgname, t.member);
  end loop;
  return found;
end $$;
