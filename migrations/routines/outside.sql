-- Changes that are made in the application's own transactions, by `reprise.invalidate` or by a watch's trigger.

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
