-- Changes that are made in the application's own transactions, by `reprise.invalidate` or by a watch's trigger.

create or replace function reprise._has_noted() returns boolean language sql stable
as $$ select current_setting('reprise.noted', true) is not distinct from 'yes' $$;

-- The `once` write that sent the current statement, if any. A tracked client names it in a comment at the end of the
-- text. A setting keeps the answer for the rest of the statement, because a row trigger would otherwise copy a long
-- text once for every row.
create or replace function reprise._act() returns text language sql as $$
  select nullif(split_part(case
    when split_part(current_setting('reprise.act', true), ' ', 1) = extract(epoch from statement_timestamp())::text
      then current_setting('reprise.act')
    else set_config('reprise.act',
      concat(extract(epoch from statement_timestamp()), ' ', split_part(right(current_query(), 54), '/* reprise act ', 2)), true)
  end, ' ', 2), '')
$$;

-- Notes one key space of a change inside the application's transaction. It only inserts, so it waits for nobody and
-- cannot fail a serializable transaction. The transaction's first row leads, and is settled with all the others.
--
-- This runs for every watched statement, and each line of PL/pgSQL has to be set up anew in every transaction.
create or replace function reprise._note_one(_id text, _position int, _namespace text, _path text, _source text) returns void
language plpgsql as $$
declare
  noted text;
begin
  insert into reprise._pending (namespace, path, invalidation, xid, leads, source, act, at, position)
  values (_namespace, _path, _id, pg_current_xact_id(), not reprise._has_noted(), _source, reprise._act(), reprise._now(), _position);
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

-- A change that names no act may still be a `once` write's own, if it was made while that write ran. `_writes` are the
-- receipts of a task, and `_probes` lists those of its outdated steps. This answers whether one of the steps was
-- reached by changes that may be the task's own, and by no other. For each tag, only the latest change counts.
create or replace function reprise._is_reached_by_own(_namespace text, _probes text, _acts text, _writes text[]) returns text
language plpgsql stable set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  excused constant jsonb := coalesce(_acts, '{}');
  running constant tstzmultirange := (
    select coalesce(range_agg(tstzrange(least(claimed_at, settled_at), settled_at, '[]')), '{}')
    from reprise._receipts where id = any (_writes));
begin
  return exists (
    select from unnest(reprise._list(_probes)) with ordinality step (probes, n), json_each_text(step.probes::json) p (tag, stamp), lateral (
      select source, act, at from unnest(array[_namespace, '']) reached (name), lateral (
        select source, act, at from reprise._marks
        where namespace = reached.name collate "C" and tag = p.tag collate "C" and seq > p.stamp::bigint
        union all
        select source, act, at from reprise._pending_under(reached.name, p.tag)
      ) changes order by (excused ? act) is true, at desc limit 1
    ) latest
    group by n having bool_and(coalesce(excused ? act, running @> at and (source like 'table %' or source = 'reprise.invalidate()')))
  )::text;
end $$;
