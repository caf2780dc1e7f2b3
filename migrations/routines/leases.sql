-- Extends each holder's lease on the key beside it, and answers with the holders that still have theirs.
create or replace function reprise._renew(_keys text[], _holders text[], _ms float8) returns setof text language sql
set enable_seqscan = off set jit = off as $$
  with ours as (
    select l.key from unnest(_keys, _holders) h (key, holder),
      lateral (select key from reprise._leases where key = h.key and holder = h.holder for update skip locked) l
  )
  update reprise._leases l set until = reprise._after(_ms) where l.key = any (array(select key from ours))
  returning l.holder::text
$$;
