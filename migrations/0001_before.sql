-- Schema 2, before its tables change: what must be moved or dropped first.

-- In a database that publishes all of its tables, no row of these could be changed, not even by this migration.
alter table reprise._marks replica identity full;
alter table reprise._publications replica identity full;
alter table if exists reprise._vectors replica identity full;

drop function if exists reprise._renew(text, text);
