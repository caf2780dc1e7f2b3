-- Time, and the clock that orders reads and writes.
--
-- A read is stamped with the clock before its tool runs. A write is marked with the clock plus one after it took effect.
-- A mark above a stamp outdates the read. Whoever sees the clock at or above a mark's `seq` took a snapshot after that
-- mark's statement began, and so after its effect. The order needs neither transaction ids nor wall time, so it
-- survives a restore and a failover.
--
-- A write in flight, and a change inside someone else's transaction, cannot know its place yet. It waits in `_pending`,
-- where it counts as above every stamp. It moves to `_marks` when the write ends, or when it is settled.

create or replace function reprise._now() returns timestamptz language sql stable parallel safe
as $$ select statement_timestamp() $$;

create or replace function reprise._ms(at timestamptz) returns bigint language sql stable parallel safe
as $$ select (date_part('epoch', at) * 1000)::bigint $$;

create or replace function reprise._time(ms float8) returns timestamptz language sql immutable parallel safe
as $$ select to_timestamp(float8smaller(ms, 253402300799000) / 1000) $$;

create or replace function reprise._after(ms float8) returns timestamptz language sql stable parallel safe
as $$ select reprise._time(reprise._ms(reprise._now()) + ms) $$;

-- The place of whatever is pending: above every stamp.
create or replace function reprise._open_seq() returns bigint language sql immutable parallel safe
as $$ select 9007199254740991 $$;

-- Not `max(seq)`, here or elsewhere: a plan for that which is made while the table is empty reads the whole index.
create or replace function reprise._clock() returns bigint language plpgsql stable as $$
begin
  return coalesce((select seq from reprise._ticks order by seq desc limit 1), 0);
end $$;

-- Every hit asks whether anything is pending. A plain look at `_pending` would step over all of its deleted rows, of
-- which there can be millions while vacuum is held back. So each tick carries a bookmark: every pending row, present or
-- future, has a transaction id that is at least `since` or is one of `holes`. Once true, a bookmark stays true.
--
-- Transaction ids mean nothing on another server. A restored tick was not written by the transaction that it names,
-- so its bookmark is ignored. There is always one row here.
create or replace view reprise._bookmark as
select coalesce(t.seq, 0) as seq, case when t.is_native then t.since else '0' end as since,
  case when t.is_native then t.holes else '{}' end as holes
from (select) one left join (
  select seq, since, holes, xmin = xid::xid as is_native from reprise._ticks order by seq desc limit 1
) t on true offset 0;

-- The pending rows that stand for their transactions, oldest first. A transaction with 100,000 changes that has not
-- committed yet costs a reader one index entry.
--
-- Here and wherever `_pending` is read, a list of values for an index's second column is looked up one at a time. Given `= any`, the
-- planner may choose to read the whole index and filter it.
create or replace view reprise._leaders as
select p.* from reprise._bookmark b, lateral (
  select p.* from (select unnest(b.holes) as hole) h,
    lateral (select ctid as place, xid, invalidation from reprise._pending where leads and xid = h.hole offset 0) p
  union all
  (select ctid, xid, invalidation from reprise._pending where leads and xid >= b.since order by xid)
) p;

create or replace function reprise._is_pending() returns boolean language plpgsql stable as $$
begin
  return exists (select from reprise._leaders);
end $$;

-- Those among them that can be given a place: their transaction has committed, or their writer has died.
create or replace view reprise._due as
select p.* from reprise._leaders p
where p.xid is distinct from pg_current_xact_id_if_assigned()
  and not exists (select from reprise._leases l where l.key = p.invalidation and l.until > reprise._now() offset 0);

-- Moves the clock on by one, and answers with its new value. It waits for nobody: two transactions may take the same
-- value, since the effects of both were visible before either began.
create or replace function reprise._tick() returns bigint language plpgsql as $$
declare
  most_holes constant int := 100;
  own constant xid8 := pg_current_xact_id();
  taken bigint;
begin
  with oldest as (
    select array(select xid from reprise._leaders limit most_holes) as xids, reprise._clock() as clock offset 0
  ), replaced as (
    delete from reprise._ticks where ctid = any (array(
      select ctid from reprise._ticks where seq = (select clock from oldest) for update skip locked))
  )
  insert into reprise._ticks (seq, xid, since, holes)
  select clock + 1, own, since,
    array(
      select distinct xid from unnest(xids || array(select pg_snapshot_xip(pg_current_snapshot()))) xid where xid < since order by xid)
  from oldest, least(own, pg_snapshot_xmax(pg_current_snapshot()), xids[most_holes]) since
  returning seq into taken;
  return taken;
end $$;

-- Nothing that is stamped at or above `top` can be outdated. It is the clock, unless something is pending or there are
-- watches, whose tables can be altered without leaving a mark. Every hit reads this view, so it reads the bookmark
-- itself, in the form that starts fastest.
create or replace view reprise._top as
select coalesce((
  select case when t.xmin = t.xid::xid
    and not exists (select from reprise._pending p where p.leads and p.xid >= t.since)
    and (t.holes = '{}' or not reprise._is_pending())
    and not exists (select from reprise._watches)
  then t.seq end from reprise._ticks t order by t.seq desc limit 1
), reprise._open_seq()) as top offset 0;

-- In a store with watches, an engine settles before every live read. Otherwise a partition that was attached before
-- the read and detached after it would leave nothing to notice.
create or replace function reprise._open_status() returns text language plpgsql stable as $$
begin
  if exists (select from reprise._watches) then return reprise._clock() || ',unsettled'; end if;
  -- With many writes in flight, it is left to `_settle` to find out whether all of their processes live.
  return reprise._clock() || case when exists (
    select from (select invalidation from reprise._leaders limit 20) p
    having count(*) = 20 or bool_or(not exists (
      select from reprise._leases l where l.key = p.invalidation and l.until > reprise._now() offset 0))
  ) then ',unsettled' else '' end;
end $$;

-- The first row of most answers: the time, the clock, and whether `_settle` should be called before a live read.
create or replace function reprise._status(top bigint) returns text language sql stable as $$
  select concat(reprise._ms(reprise._now()), ',', case when top < reprise._open_seq() then top::text else reprise._open_status() end)
$$;
