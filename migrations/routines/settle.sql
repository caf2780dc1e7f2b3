-- Settling: a pending change gets its place on the clock once its transaction has committed, or its writer has died.

-- The list of invalidations. An outside change enters the table when it is settled.
create or replace view reprise._listed as
select id, namespace, spaces, source, at from reprise._invalidations
union all
select invalidation, namespace, array_agg(reprise._space(path) collate "default" order by position), source, at
from reprise._pending where position is not null and exists (select from reprise._leaders) group by invalidation, namespace, source, at;

-- Brings the list of invalidations up to date with changes that are being settled. It keeps the latest 1,000 outside
-- changes of each source, so as many old ones leave as new ones arrive.
create or replace function reprise._list_changes(changes reprise._pending[]) returns void language plpgsql as $$
declare
  kept constant int := 1000;
  arrived record;
begin
  update reprise._invalidations set open = false where ctid = any (array(
    select ctid from reprise._invalidations
    where id = any (array(select invalidation from unnest(changes) where position is null)) for update skip locked));
  for arrived in
    with added as (
      insert into reprise._invalidations as i (id, namespace, spaces, source, open, at, outside)
      select invalidation, namespace, spaces, source, false, at, true from (
        select invalidation, namespace, array_agg(reprise._space(path) order by position) as spaces, source, at,
          row_number() over (partition by source collate "C" order by at desc) as n
        from unnest(changes) where position is not null group by invalidation, namespace, source, at
      ) listed where n <= kept
      on conflict (id) do update set spaces = i.spaces || excluded.spaces returning source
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

-- A transaction's first pending change is its *leader*, and its others are *followers*. This settles up to `size` leaders
-- that are due and as many of their followers, and answers whether it reached that limit. It skips the leaders that someone
-- else is settling. A leader stays until its last follower is settled.
create or replace function reprise._settle_batch(size int) returns boolean language plpgsql as $$
declare
  places tid[];
  xids xid8[];
  changes reprise._pending[];
  has_more_followers boolean;
begin
  select array_agg(ctid), array_agg(distinct xid) into places, xids from (
    select ctid, xid from reprise._pending where ctid = any (array(select place from reprise._due limit size)) for update skip locked
  ) taken;
  if places is null then return false; end if;

  with followers as (
    delete from reprise._pending p where ctid = any (array(
      select f.ctid from unnest(xids) due, lateral (select ctid from reprise._pending where not leads and xid = due offset 0) f limit size
    )) returning p
  )
  select array(table followers) into changes;
  has_more_followers := cardinality(changes) = size;
  if not has_more_followers then
    with leaders as (delete from reprise._pending p where ctid = any (places) returning p)
    select changes || array(table leaders) into changes;
  end if;

  perform reprise._place(changes);
  perform reprise._list_changes(changes);
  return has_more_followers or cardinality(places) = size;
end $$;

-- What an engine calls before a live read, so that the read is stamped above all that has happened so far. Engines
-- take turns, because one that skipped another's batch would stamp its read too low, and miss once more.
create or replace function reprise._settle() returns setof text language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  deadline constant timestamptz := clock_timestamp() + interval '2 seconds';
begin
  if exists (select from reprise._due) then
    perform pg_advisory_xact_lock(8243118303933133213);
    while reprise._settle_batch(5000) and clock_timestamp() < deadline loop end loop;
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
  perform reprise._settle_batch(2000);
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
