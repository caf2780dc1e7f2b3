-- `reprise.watch` and `reprise.unwatch`. They run with the rights of their caller, who owns the table. The two
-- functions that they call to change `_watches` run as the owner of our schema, and check the caller themselves.

-- Inside a function that runs as its owner, `current_user` is that owner.
create or replace function reprise._caller() returns name language sql stable
as $$ select coalesce(nullif(current_setting('role'), 'none')::name, session_user) $$;

create or replace function reprise._check_watcher() returns void language plpgsql stable as $$
declare
  caller constant name := reprise._caller();
begin
  if not has_function_privilege(caller, 'reprise._watched()', 'execute') then
    raise exception 'reprise: % may not change watches.', caller using errcode = 'insufficient_privilege',
      hint = format('grant execute on function reprise._watched() to %I', caller);
  end if;
end $$;

create or replace function reprise._register_watch(relation regclass, trigger_name text, arguments text[]) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if exists (
    select from reprise._watches w, reprise._table_of(w) t where t.oid = relation and w.trigger_name = $2
  ) then return; end if;
  -- Whoever could make the triggers has shown the right already.
  if not exists (select from reprise._installed i where (i.relation, i.trigger_name, i.arguments) = ($1, $2, $3)) then
    perform reprise._check_watcher();
  end if;
  perform reprise._add_watch(relation, trigger_name, arguments);
  perform reprise._generate_trigger(true);
end $$;

-- Nothing will notice later what has happened to the table since its last digest, so its key space is outdated now.
create or replace function reprise._remove_watches(_schemas name[], _name text, _template text) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  w reprise._watches;
begin
  for w in
    delete from reprise._watches
    where table_schema = any (_schemas::text[]) and table_name = _name and template = coalesce(_template, template) returning *
  loop
    if not exists (select from reprise._table_of(w) t where pg_has_role(reprise._caller(), t.relowner, 'usage')) then
      perform reprise._check_watcher();
    end if;
    perform reprise._note(w.namespace, w.spaces, 'reprise.unwatch()');
  end loop;
  return found;
end $$;

-- Makes the triggers, or puts them right. What is in place is left alone, so a second call takes no lock.
--
-- Statement triggers are the cheapest, but they do not fire under logical replication, so a row trigger stands in for
-- them there. A partitioned table has only the row trigger. Its later partitions inherit that one, and statement
-- triggers are not shown the rows that `merge` moves between partitions.
create or replace function reprise._install_triggers(relation regclass, trigger_name text, arguments text[]) returns void
language plpgsql as $$
declare
  is_partitioned constant boolean := (select relkind = 'p' from pg_class where oid = relation);
  t record;
  enabled "char";
begin
  for t in
    select member, event, clause, firing, trigger_name || '_' || suffix as name
    from reprise._family(relation) with ordinality f (member, kind, n), lateral (values
      ('row', 'insert or update or delete', 'for each row', case when is_partitioned then 'always' else 'replica' end),
      ('insert', 'insert', 'referencing new table new_rows', case when not is_partitioned then '' end),
      ('update', 'update', 'referencing old table old_rows new table new_rows', case when not is_partitioned then '' end),
      ('delete', 'delete', 'referencing old table old_rows', case when not is_partitioned then '' end),
      ('truncate', 'truncate', '', 'always')
    ) triggers (suffix, event, clause, firing)
    where kind <> 'm' order by n
  loop
    enabled := (select tgenabled from pg_trigger where tgrelid = t.member and tgname = t.name);
    if t.firing is null then
      -- Dropping it would lock out the table's readers too.
      if enabled <> 'D' then execute format('alter table only %s disable trigger %I', t.member, t.name); end if;
    elsif enabled::text is distinct from coalesce(nullif(upper(left(t.firing, 1)), ''), 'O') then
      execute format('lock table only %s in share row exclusive mode', t.member);
      if not exists (select from pg_trigger where tgrelid = t.member and tgname = t.name) then
        execute format('create trigger %I after %s on %s %s execute function reprise._watched(%s)', t.name, t.event, t.member,
          t.clause, (select string_agg(quote_literal(argument), ', ') from unnest(arguments) argument));
      end if;
      execute format('alter table only %s enable %s trigger %I', t.member, t.firing, t.name);
    end if;
  end loop;
end $$;

create or replace function reprise.watch(
  relation regclass, space text default null, namespace text default null, namespace_column text default null
) returns void language plpgsql as $$
declare
  problem constant text := coalesce(case
    when relation is null then 'the table is null'
    when namespace is not null and namespace_column is not null then 'give a namespace or a namespace_column, not both'
    when length(namespace) not between 1 and 200 then 'a namespace has 1 to 200 characters'
  end, reprise._table_problem(relation), reprise._template_problem(relation, space, namespace_column));
  t record;
  arguments text[];
  trigger_name text;
begin
  if problem is not null then
    raise exception 'reprise.watch: %.', problem using errcode = 'invalid_parameter_value';
  end if;
  select relname, nspname, relkind, relowner into t from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = relation;
  -- Whoever adds a partition makes a copy of the row trigger, and must not be refused.
  if t.relkind = 'p' and not has_function_privilege(t.relowner, 'reprise._watched()', 'execute') then
    execute format('grant execute on function reprise._watched() to %s', t.relowner::regrole);
  end if;
  arguments := array[coalesce(space, t.relname), coalesce(namespace, ''), coalesce(namespace_column, '')];
  -- Outside `public`, a table's key space is its name both with and without its schema.
  if space is null and t.nspname <> 'public' then arguments := arguments || (t.nspname || '.' || t.relname); end if;
  select 'reprise_' || left(encode(sha256(convert_to(string_agg(quote_literal(argument), ', '), 'utf8')), 'hex'), 12)
  into trigger_name from unnest(arguments) argument;

  perform reprise._install_triggers(relation, trigger_name, arguments);
  perform reprise._register_watch(relation, trigger_name, arguments);
end $$;

-- Removes a table's watches, or those with the given template. False if there was none.
create or replace function reprise.unwatch(relation regclass, space text default null) returns boolean
language plpgsql as $$
declare
  t record;
  had_triggers boolean;
  was_stored boolean;
begin
  for t in
    select member, tgname from reprise._family(relation) join pg_trigger on tgrelid = member
    where tgfoid = 'reprise._watched'::regproc and tgparentid = 0
      and (space is null or position(convert_to(space, getdatabaseencoding()) || '\x00'::bytea in tgargs) = 1)
  loop
    execute format('drop trigger if exists %I on %s', t.tgname, t.member);
  end loop;
  had_triggers := found;
  select reprise._remove_watches(array[nspname], relname, space) into was_stored
  from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = relation;
  return had_triggers or coalesce(was_stored, false);
end $$;

-- The same by name, which also serves for a table that has been dropped.
create or replace function reprise.unwatch(relation text, space text default null) returns boolean
language plpgsql as $$
declare
  parts text[];
begin
  if relation is null or to_regclass(relation) is not null then return reprise.unwatch(to_regclass(relation), space); end if;
  parts := parse_ident(relation);
  if reprise._remove_watches(case cardinality(parts) when 1 then current_schemas(false) else array[parts[cardinality(parts) - 1]::name] end,
    parts[cardinality(parts)], space)
  then return true; end if;
  raise exception 'reprise.unwatch: the table % does not exist, and has no such watch.', relation using errcode = 'undefined_table';
end $$;

call reprise._describe('watches', 'The tables whose changes outdate results.', '{
  "relation": "The table. Null if none has its name now.",
  "table_schema": "The schema of the table.",
  "table_name": "The name of the table. A watch stays with this name when the table is replaced.",
  "space": "The key space that a changed row outdates, with columns in braces.",
  "prefix": "The key space that covers every row.",
  "columns": "The column behind each pair of braces. Null where it is a day, or where its values are not named exactly.",
  "namespace": "The one namespace that changes reach, if there is one.",
  "namespace_column": "The column that holds the namespace of each row, if there is one.",
  "status": "watched; broken (a change could go unseen, so reads of its prefix run live); or missing (there is no such table).",
  "problem": "Why it is broken, and what to do."
}');

-- Takes over the watches that an earlier schema installed. A partitioned table needs its triggers changed. Where that
-- is not allowed or would have to wait, its updates outdate its whole key space until its owner calls `watch` again.
do $$
declare
  patience constant text := current_setting('lock_timeout');
  w record;
begin
  perform reprise._adopt_watches(true);
  perform set_config('lock_timeout', '200ms', true);
  for w in select i.* from reprise._installed i join pg_class c on c.oid = i.relation where c.relkind = 'p' loop
    begin
      perform reprise._install_triggers(w.relation, w.trigger_name, w.arguments);
    exception when insufficient_privilege or lock_not_available or deadlock_detected then null;
    end;
  end loop;
  perform set_config('lock_timeout', patience, true);
end $$;
