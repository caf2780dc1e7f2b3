-- Schema 2, after its tables have changed and before the routines are applied.

-- Marks take their source and time from their invalidation. Open ones move to `_pending`, and the clock to `_ticks`.
alter table reprise._marks replica identity default;
update reprise._marks m set source = i.source, at = i.at from reprise._invalidations i where i.id = m.invalidation;
with moved as (delete from reprise._marks where seq = 9007199254740991 returning *)
insert into reprise._pending (namespace, path, invalidation, xid, leads, source, act, at)
select namespace, replace('/' || substr(tag, 2) || '/', '//', '/'), invalidation, pg_current_xact_id(), true, source, act, at
from moved where tag like '=%';
update reprise._invalidations set open = false where open and id not in (select key from reprise._leases);
insert into reprise._ticks (seq, xid, since, holes)
select greatest(0, max(seq)), pg_current_xact_id(), pg_current_xact_id(), '{}' from reprise._marks;
