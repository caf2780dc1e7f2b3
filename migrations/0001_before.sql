-- Schema 2, before its tables change: what must be moved or dropped first.

-- In a database that publishes all of its tables, no row of these could be changed, not even by this migration.
alter table reprise._marks replica identity full;
alter table reprise._publications replica identity full;
alter table if exists reprise._vectors replica identity full;

drop function if exists reprise._renew(text, text);

drop function if exists reprise._probe(text, text, text), reprise._watch_problem(regclass, text, text, text),
  reprise._watch_segment(oid, text), reprise._watch_column(oid, text);

-- `_marks` gains a primary key. Of the marks with one tag and one act, only the latest says anything. The open ones of
-- a write in flight are kept apart.
delete from reprise._marks where ctid in (
  select ctid from (
    select m.ctid, row_number() over (
      partition by namespace, tag, act, seq = 9007199254740991, l.key order by seq desc, invalidation) as n
    from reprise._marks m left join reprise._leases l on l.key = m.invalidation and m.seq = 9007199254740991
  ) ranked where n > 1
);
-- A step no longer doubles as an entry of the per-call cache. The results of pure tools become entries of their own.
-- Those of reads stay in their recordings alone, because schema 1 does not say whether they may be shared.
insert into reprise._entries as e (key, namespace, stamp, read_at, drop_at, meta, value, probes)
select distinct on (entry) entry, namespace, stamp, read_at, drop_at, meta, value, probes from reprise._steps
where kind = 'pure' and drop_at > now() order by entry, read_at desc
on conflict (key) do update set stamp = excluded.stamp, read_at = excluded.read_at, drop_at = excluded.drop_at,
  meta = excluded.meta, value = excluded.value, probes = excluded.probes
where e.meta is null;
delete from reprise._entries where meta is null or value is null;

drop function if exists reprise._answer(text, text, text, text, boolean), reprise._in_entries(text, bigint),
  reprise._in_steps(text, bigint), reprise._lookup(text), reprise._lookup_one(text), reprise._publish(text, bigint[], bigint[]),
  reprise._news(pg_snapshot), reprise._keys(text, text, text), reprise._check(text), reprise._state(text, bigint),
  reprise._open(text, text), reprise._commit(text, text, text, text, text), reprise._release(text, text),
  reprise._forget(text), reprise._log_runs(text), reprise._announce(text), reprise._claim(text, text),
  reprise._conclude(text, text, text), reprise._resolve(text, text, text, text, text, text), reprise._nearest(text, text, text);
drop table reprise._publications;
alter table reprise._steps drop column namespace, drop column stamp, drop column read_at, drop column drop_at;
