-- The trigger that turns a table's changes into pending marks, inside the transaction that makes them.
--
-- Planning a query for every statement would cost several times the update itself, and only a query that names its
-- columns keeps its plan. So the trigger function, `_watched`, is generated: it has one branch for each template.
--
-- A transaction names at most 100 key spaces of a watch. Past that, it drops the template's last column and starts
-- again, and in the end it drops the namespace column too. The number of columns that it has dropped is its `level`.

-- SQL for a column of the row `source`, or for its day. Null if the column is gone.
create or replace function reprise._value_sql(relation oid, name text, is_day boolean, zone text, source text) returns text
language sql stable as $$
  select format(case
    when not is_day then '%s.%I'
    when zone is null and type = 'timestamp'::regtype
      then 'case when pg_typeof(coalesce(%1$s.%2$I, null)) = ''timestamp''::regtype then date(%1$s.%2$I) end'
    when zone is not null and type = 'timestamptz'::regtype
      then 'case when pg_typeof(coalesce(%1$s.%2$I, null)) = ''timestamptz''::regtype then date(timezone(%3$L, %1$s.%2$I)) end'
  end, source, attname, zone) from reprise._column(relation, name)
$$;

-- The branch for one watch. It sets `keys` to the namespace, U+001F and the key space of each changed row, at the
-- current level. For 'orders/{shop}/{id}', a row's key space is in essence
--   'orders/' || coalesce(case when level < 2 then _spell(new.shop) end, '*/') || '/' || coalesce(…, '*/')
-- and `_trimmed` later cuts it at the first wildcard.
create or replace function reprise._branch_sql(relation oid, template text, namespace_column text) returns text
language plpgsql stable as $$
declare
  columns constant int := (select max(depth) from reprise._template_parts(template));
  source text;
  -- For the sources `new`, `old` and `r`: the key of one row. The row `r` holds the distinct values of a statement.
  keys text[];
  picks text;
  names text;
  statement text;
begin
  foreach source in array array['new', 'old', 'r'] loop
    with parts as (
      select n, fixed, columns - depth + 1 as levels, reprise._value_sql(relation, name, is_day, zone, source) as value
      from reprise._template_parts(template)
      union all
      select 0, null, columns + 1, reprise._value_sql(relation, namespace_column, false, null, source)
    ), spelled as (
      select *, case when value is null then 'null::text' when source = 'r' then format('reprise._spell(r.v%s) collate "C"', n)
        else format('case when level < %s then reprise._spell(%s) collate "C" end', levels, value) end as text from parts
    )
    select keys || format('%s || chr(31) || %s', case when namespace_column is null then 'tg_argv[1]'
          else format('coalesce(substring(%s from ''^.{1,200}$''), '''')', min(text) filter (where n = 0)) end,
        string_agg(coalesce(quote_literal(fixed), format('coalesce(%s, ''*/'')', text)), ' || ' order by n) filter (where n > 0)),
      string_agg(format('case when level < %s then %s end as v%s', levels, value, n), ', ' order by n) filter (where value is not null),
      string_agg('v' || n, ', ' order by n) filter (where value is not null)
    into keys, picks, names from spelled;
  end loop;
  if picks is null then return null; end if;

  statement := format('select array_agg(%s), sum(n) into keys, seen from (select *, count(*) as n from (%%s limit sample) r '
    'group by %s limit 101) r;', replace(keys[3], '%', '%%'), names);
  return format($branch$
        if tg_level = 'ROW' then
          keys := array_remove(array[case when tg_op <> 'INSERT' then %s end, case when tg_op <> 'DELETE' then %s end], null);
        else
          if tg_op = 'UPDATE' then %s
          elsif tg_op = 'INSERT' then %s
          else %s
          end if;
          if keys is null then return null; end if;
        end if;$branch$, keys[2], keys[1],
    format(statement, format('select %s from old_rows r union all select %1$s from new_rows r', picks)),
    format(statement, format('select %s from new_rows r', picks)), format(statement, format('select %s from old_rows r', picks)));
end $$;

create or replace function reprise._setting(trigger_name name, relation oid) returns text language sql immutable
as $$ select 'reprise.' || left(trigger_name, 20) || '_' || relation::int8::text $$;

-- A partition goes by the name of its root, because its own name may be that of a tenant.
create or replace function reprise._source(root oid, table_name name) returns text language sql stable as $$
  select 'table ' || coalesce((pg_identify_object_as_address('pg_class'::regclass, root, 0)).object_names[2], table_name::text collate "default")
$$;

-- The body of `_watched`. Its arguments are the template, the namespace, the namespace column, and any further key
-- spaces of the whole table. Two tables whose columns make different branches of one template get none.
create or replace function reprise._trigger_source() returns text language sql stable as $source$
  select format($body$
#variable_conflict use_variable
declare
  root constant oid := pg_partition_root(tg_relid);
  level int := 0;
  -- The first rows of a large statement mostly show that it has too many key spaces. If they do not, all are read.
  sample int := 1000;
  seen int;
  keys text[];
  key text;
  fresh text[];
  -- The name of a setting that lasts until the transaction ends, and its value. A rollback to a savepoint undoes it
  -- together with the marks. It holds 'all', or the level, the number of keys noted at that level, and those keys.
  -- Before that stands the act that they were noted for. A mark that one task ignores cannot stand for another's change.
  setting text;
  noted text collate "C";
  total int;
begin
  if reprise._has_noted() then
    setting := reprise._setting(tg_name, coalesce(root, tg_relid));
    noted := current_setting(setting, true);
    noted := case when split_part(noted, ' ', 1) = concat(reprise._act(), ':') then substr(noted, strpos(noted, ' ') + 1) end;
    if noted = 'all' then return null; end if;
    level := coalesce(split_part(noted, ',', 1), '0');
  end if;
  -- Finds the keys at one level after another, until they fit. `keys` stays null where the whole table must be marked.
  -- That includes a statement trigger on a partitioned table, which is not shown the rows that `merge` has moved.
  while tg_op <> 'TRUNCATE' and (tg_level = 'ROW' or root is null or tg_op <> 'UPDATE') loop
    begin
      case tg_argv[0] || E'\x1f' || tg_argv[2]
      when '' then null;%s
      else
        -- The template has no columns, or no branch.
        if tg_level = 'ROW' then null;
        elsif tg_op = 'DELETE' then if not exists (select from old_rows) then return null; end if;
        elsif not exists (select from new_rows) then return null;
        end if;
        if tg_nargs = 3 and strpos(tg_argv[0], '{') = 0 then keys := array[tg_argv[1] || E'\x1f' || tg_argv[0]]; end if;
      end case;
    -- A column was renamed, dropped or retyped, and the branch has not been generated again yet.
    exception when syntax_error_or_access_rule_violation or feature_not_supported or data_exception or internal_error then null;
    end;
    if seen = sample and cardinality(keys) <= 100 then
      sample := null;
      keys := null;
      continue;
    end if;
    -- Most transactions change one row, and need no account of what they have noted.
    if setting is null and keys[1] = all (keys) and keys[1] is not null then
      perform reprise._note_one(gen_random_uuid()::text, 1, split_part(keys[1], E'\x1f', 1),
        reprise._path(reprise._trimmed(substr(keys[1], strpos(keys[1], E'\x1f') + 1))), reprise._source(root, tg_table_name));
      return null;
    end if;
    exit when keys is null;

    fresh := '{}';
    noted := coalesce(noted, E'0,0,\x1e');
    foreach key in array keys loop
      continue when strpos(noted, E'\x1e' || key || E'\x1e') > 0;
      fresh := fresh || key;
      noted := noted || key || E'\x1e';
    end loop;
    total := split_part(noted, ',', 2)::int + cardinality(fresh);
    if greatest(total, cardinality(keys)) <= 100 then
      if cardinality(fresh) = 0 then return null; end if;
      noted := level || ',' || total || ',' || substr(noted, strpos(noted, E'\x1e'));
      exit;
    end if;
    level := level + 1;
    sample := 1000;
    setting := reprise._setting(tg_name, coalesce(root, tg_relid));
    noted := null;
    keys := null;
  end loop;

  noted := set_config(reprise._setting(tg_name, coalesce(root, tg_relid)),
    concat(reprise._act(), ': ', case when keys is null then 'all' else noted end), true);
  if keys is null then
    perform reprise._note(tg_argv[1], reprise._template_prefix(tg_argv[0]) || tg_argv[3:], reprise._source(root, tg_table_name));
  else
    perform reprise._note(name, array_agg(substr(k, length(name) + 2)), reprise._source(root, tg_table_name))
    from unnest(fresh) k, split_part(k, E'\x1f', 1) name group by name;
  end if;
  return null;
end $body$, string_agg(format(E'\n      when %L then%s', key, branch), '' order by key))
  from (
    select (w.template || E'\x1f' || w.namespace_column) collate "C" as key, min(branch) as branch
    from reprise._watches w, reprise._table_of(w) t, reprise._branch_sql(t.oid, w.template, nullif(w.namespace_column, '')) branch
    where t.relkind <> 'm' group by 1 having count(distinct branch) = 1 and count(branch) = count(*)
  ) branches
$source$;

-- Generates `_watched` again, if that changes it. Only one transaction at a time can replace a function. One that does
-- not `wait` its turn leaves the function as it is, which is safe: a template without a branch is widened.
create or replace function reprise._generate_trigger(wait boolean) returns void language plpgsql security definer
set search_path = pg_catalog, pg_temp as $$
begin
  if reprise._trigger_source() = (select prosrc from pg_proc where oid = to_regproc('reprise._watched')) then return; end if;
  if wait then perform pg_advisory_xact_lock(8243118303933133214);
  elsif not pg_try_advisory_xact_lock(8243118303933133214) then return;
  end if;
  execute format('create or replace function reprise._watched() returns trigger language plpgsql security definer '
    'set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set jit = off as %L', reprise._trigger_source());
end $$;

select reprise._generate_trigger(true);

-- The right to execute it is the right to watch. It is checked when a trigger is made, not when it fires.
revoke execute on function reprise._watched() from public;
