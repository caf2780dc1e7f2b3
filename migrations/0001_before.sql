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
