-- What `reprise/sql` needs to know of the catalogue: what a query's names mean, and whether that has changed since.
--
-- Only a superuser can be told of a changed definition. So a tracked read carries one key space for each table, view
-- or function that it went through, `pg_catalog:KIND:OID:DIGEST`, and a look-up computes the digest again.

-- A table's policies, and what decides which of them apply to a role.
create or replace function reprise._row_security_digest(relation oid) returns text language plpgsql stable as $$
begin
  return concat_ws(',',
    (select sum(reprise._version(oid, xmin)) from pg_catalog.pg_policy where polrelid = relation),
    (select sum(reprise._version(member, xmin)) from pg_catalog.pg_auth_members),
    (select sum(oid::bigint * (1 + rolinherit::int + 2 * (rolsuper or rolbypassrls)::int)) from pg_catalog.pg_roles
      where rolsuper or rolbypassrls or not rolinherit));
end $$;

-- The key space of an object as it is now. Null if it is gone. A new object of the same name may hide it, so those are
-- counted. For the rest of a table it is enough to take its watches' stored digests, which every look-up verifies.
create or replace function reprise._definition(kind text, id oid) returns text language plpgsql stable as $$
declare
  digest text;
begin
  case kind
  when 'relation' then
    select concat_ws(',', c.xmin, n.xmin,
      (select count(*) from pg_catalog.pg_class where relname = c.relname and relpersistence <> 't'),
      case when c.relkind = 'v' then reprise._view_digest(c.oid) else (
        select sum(w.digest) from reprise._watches w where w.table_schema = n.nspname::text and w.table_name = c.relname::text) end,
      case when c.relrowsecurity then reprise._row_security_digest(c.oid) end)
    into digest from pg_catalog.pg_class c, lateral (
      select xmin, nspname from pg_catalog.pg_namespace where oid = c.relnamespace offset 0) n where c.oid = id;
  when 'function' then
    select concat_ws(',', p.xmin, (select xmin from pg_catalog.pg_namespace where oid = p.pronamespace),
      (select count(*) from pg_catalog.pg_proc where proname = p.proname))
    into digest from pg_catalog.pg_proc p where p.oid = id;
  when 'operator' then select xmin into digest from pg_catalog.pg_operator where oid = id;
  when 'cast' then select xmin into digest from pg_catalog.pg_cast where oid = id;
  else null;
  end case;
  return 'pg_catalog:' || kind || ':' || id || ':' || to_hex(hashtextextended(digest, 0));
end $$;

create or replace function reprise._view_digest(view oid) returns numeric language plpgsql stable as $$
begin
  return (
    select sum(reprise._version(oid, xmin)) + coalesce(reprise._columns_digest(view), 0)
    from pg_catalog.pg_rewrite where ev_class = view
  );
end $$;

-- Adds to the causes that `_probe` has found one for each of those key spaces that has changed.
create or replace function reprise._with_redefinitions(causes text, probes text) returns text language plpgsql stable as $$
declare
  space text;
  kind text;
  id text;
begin
  foreach space in array (string_to_array(probes, '">pg_catalog:'))[2:] loop
    space := 'pg_catalog:' || split_part(space, '"', 1);
    kind := split_part(space, ':', 2);
    id := split_part(space, ':', 3);
    continue when length(id) not between 1 and 10 or translate(id, '0123456789', '') <> '' or id::bigint > 4294967295;
    continue when space = reprise._definition(kind, id::oid);
    causes := coalesce(causes, '[]')::jsonb || jsonb_build_array(jsonb_build_array('>' || space, reprise._open_seq(),
      'a change to ' || coalesce(pg_describe_object(case kind
        when 'relation' then 'pg_class' when 'function' then 'pg_proc' when 'operator' then 'pg_operator' when 'cast' then 'pg_cast'
      end::regclass, id::oid, 0), 'a ' || kind || ' that is gone'), array[space], null));
  end loop;
  return causes;
end $$;

-- The table's watches that see every change.
create or replace function reprise._describe_watches(id oid) returns setof json language plpgsql stable as $$
declare
  t record;
begin
  select nspname::text as schema, relname::text as name, relkind into t
  from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = id;
  return query
  select json_build_object(
    'parts', array(
      select case when p.name is null then json_build_object('text', p.fixed)
        else json_build_object('column', case when c.is_exact and not p.is_day and t.relkind <> 'm' then c.attname end) end
      from reprise._template_parts(w.template) p left join reprise._column(id, p.name) c on true order by p.n),
    'namespace', nullif(w.namespace, ''),
    'namespaceColumn', coalesce((select attname from reprise._column(id, w.namespace_column)), nullif(w.namespace_column, '')))
  from reprise._watches w
  -- Looking for a problem takes milliseconds. The stored verdict holds for as long as the digest does.
  where w.table_schema = t.schema and w.table_name = t.name
    and case when w.digest = reprise._watch_digest(w) then not w.is_broken else reprise._watch_problem(w) is null end
  order by w.template;
end $$;

create or replace function reprise._describe_relation(id oid) returns json language plpgsql stable as $$
begin
  return (
    with recursive above (oid) as (select id union select inhparent from pg_inherits join above on inhrelid = above.oid)
    select json_build_object(
      'label', format('%I.%I', n.nspname, c.relname),
      'schema', n.nspname,
      'name', c.relname,
      'root', (select min(a.oid::regclass::text) from above a where not exists (select from pg_inherits where inhrelid = a.oid)),
      'definitions', array(select reprise._definition('relation', oid) from above),
      'kind', case when c.oid < 16384 and c.relkind <> 'v' or n.nspname = 'reprise' and c.relkind <> 'v' then 'system table'
        else case c.relkind when 'r' then 'table' when 'p' then 'table' when 'v' then 'view' when 'm' then 'materialized view'
          when 'f' then 'foreign table' when 'S' then 'sequence' else 'other' end end,
      'isTemporary', c.relpersistence = 't',
      'columns', array(
        select json_build_array(a.attname, case when not t.is_exact then null when reprise._is_enum(t.type) then 'enum'
          when t.type in ('text'::regtype, 'varchar'::regtype) then 'text'
          when t.type in ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) then 'integer'
          when t.type in ('uuid'::regtype, 'date'::regtype, 'bool'::regtype) then t.type::regtype::text end)
        from pg_attribute a left join reprise._column(c.oid, a.attname) t on t.attname = a.attname where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum),
      'query', case c.relkind when 'v' then pg_get_viewdef(c.oid) end,
      'policies', array(
        select json_build_object('roles', array(select unnest(polroles) order by 1)::text, 'condition', pg_get_expr(polqual, polrelid))
        from pg_policy where polrelid = c.oid and polcmd in ('r', '*') and c.relrowsecurity),
      'watches', array(select watch from above a, reprise._describe_watches(a.oid) watch where c.relkind <> 'v'))
    from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.oid = id
  );
end $$;

-- `through` is the key space of the operator, cast or aggregate that calls it, if any.
create or replace function reprise._describe_function(id oid, through text) returns json language plpgsql stable as $$
begin
  return (
    select case when p.oid < 16384 and through is null then json_build_object('definitions', null, 'volatility', provolatile)
    else json_build_object(
      'label', p.oid::regprocedure,
      'definitions', array_remove(array[reprise._definition('function', p.oid), through], null),
      'volatility', provolatile,
      'language', lanname,
      'source', case when prosqlbody is not null or lanname = 'plpgsql' then pg_get_functiondef(p.oid) when lanname = 'sql' then prosrc end,
      'isBound', prosqlbody is not null,
      'defaults', pg_get_expr(proargdefaults, 0),
      'searchPath', (
        select array(select (parse_ident(replace(schema, '""', '"?"')))[1] from string_to_table(substr(setting, 13), ', ') schema)
        from unnest(proconfig) setting where starts_with(setting, 'search_path=')),
      'definer', case when prosecdef then pg_get_userbyid(proowner) end) end
    from pg_proc p join pg_language l on l.oid = prolang where p.oid = id
  );
end $$;

-- For each name, everything that it could mean. src/sql/analysis/catalog.ts has the shapes.
-- The search path is pinned so that Postgres prints every name of a definition with its schema.
-- Printing a view locks its tables. The transaction that waits for this answer may hold such a lock, so it gives up soon.
create or replace function reprise._describe_names(_names json) returns setof text language plpgsql stable
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set jit = off set lock_timeout = '100ms' as $$
declare
  wanted record;
  schemas oid[];
begin
  for wanted in select * from json_to_recordset(_names) as (kind text, name name, schemas name[]) loop
    schemas := array(
      select n.oid from unnest(wanted.schemas) with ordinality s (name, place) join pg_namespace n on nspname = s.name order by place);
    if wanted.kind = 'relation' then
      return next to_json(array(
        select reprise._describe_relation(oid) from pg_class where relname = wanted.name and relnamespace = any (schemas)
        order by array_position(schemas, relnamespace)));
    elsif wanted.kind = 'operator' then
      return next to_json(array(
        select reprise._describe_function(oprcode, reprise._definition('operator', oid)) from pg_operator
        where oprname = wanted.name and oprnamespace = any (schemas) and oid >= 16384 and oprcode <> 0));
    elsif wanted.kind = 'cast' then
      return next to_json(array(
        select reprise._describe_function(castfunc, reprise._definition('cast', c.oid))
        from pg_cast c join pg_type t on t.oid = casttarget
        where c.oid >= 16384 and castfunc <> 0 and case wanted.name when '' then castcontext <> 'e' else typname = wanted.name end));
    else
      return next to_json(array(
        with found as (
          select oid from pg_proc p where proname = wanted.name and pronamespace = any (schemas) and (wanted.kind = 'function'
            or oid >= 16384 and (select typtype in ('c', 'p') from pg_type where oid = p.proargtypes[0])))
        select reprise._describe_function(oid, null) from found
        union all
        select reprise._describe_function(part, null)
        from found join pg_aggregate on aggfnoid = oid, unnest(array[aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn, aggminvtransfn, aggmfinalfn]::oid[]) part
        where part >= 16384));
    end if;
  end loop;
end $$;
