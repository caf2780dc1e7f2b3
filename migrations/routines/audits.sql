-- Mismatches: stored results that differed from live ones, though no known write had outdated them.

-- What a stored result is to a wrong one `w`: a 'copy' of it, an 'outer' result that may have been made from it, or null.
-- An outer result keeps only the versions, the key spaces and the oldest time of the calls inside it.
create or replace function reprise._kinship(meta text, value text, entry text, w jsonb) returns text
language sql stable as $$
  select case
    when strpos(meta, w ->> 'lineage') > 0 and strpos(meta, w ->> 'space') > 0
      then case when (reprise._jsonb(meta) -> 'oldest')::float8 <= (w -> 'oldest')::float8 then 'outer' end
    when entry = w ->> 'key' or strpos(meta, '"at":' || (w ->> 'at') || ',') > 0
      then case when encode(sha256(convert_to(value, 'UTF8')), 'hex') = w ->> 'hash' then 'copy' end
  end
$$;

-- Lists the mismatches of one namespace, and outdates each wrong result wherever it is stored. It leaves no mark, since
-- the key spaces are what cannot be trusted here, and a result may have none. A repeat of the statement changes nothing.
create or replace function reprise._mismatch(_namespace text, _found json) returns text language plpgsql set jit = off as $$
declare
  wrong constant jsonb[] := array(select (f -> 'result')::jsonb from json_array_elements(_found) f);
  bar constant text := ',"barred":"it was outdated by a mismatch","until":' || floor(reprise._ms(reprise._now())) || '}';
  recordings bigint[];
  positions int[];
begin
  insert into reprise._mismatches (id, namespace, tool, args, task_key, reads, differences, found_by, read_at, found_at)
  select id, _namespace, tool, args, task_key, reads, differences, found_by, reprise._time(read_at), reprise._now()
  from json_to_recordset(_found)
    as (id text, tool text, args text, task_key text, reads text[], differences text, found_by text, read_at float8)
  order by id on conflict do nothing;

  -- Rows are locked in the order in which `_forget` locks them: trajectories, steps, entries.
  with kin as materialized (
    select s.recording, s.position, w -> 'inner' as inner_tools, reprise._kinship(s.meta, s.value, s.entry, w) as kinship
    from reprise._trajectories t join reprise._steps s on s.recording = t.recording, unnest(wrong) w
    where t.namespace = _namespace and t.expires_at > reprise._now() and s.kind <> 'write'
      and reprise._kinship(s.meta, s.value, s.entry, w) is not null
  )
  select array_agg(recording), array_agg(position) into recordings, positions from (
    select recording, position from kin
    union
    -- The fault may lie in a read inside the copy, which would be replayed when the copy runs again.
    select s.recording, s.position from kin join reprise._steps s on s.recording = kin.recording
    where kin.kinship = 'copy' and s.position > kin.position and kin.inner_tools ? s.tool and reprise._jsonb(s.meta) ? 'parent'
  ) outdated;

  if recordings is not null then
    update reprise._trajectories set replayable = false, valid_until = least(valid_until, reprise._now())
    where task in (select task from reprise._trajectories where namespace = _namespace and recording = any (recordings)
      order by task for update);
    update reprise._steps s set meta = left(s.meta, -1) || bar from unnest(recordings, positions) o (recording, position)
    where s.recording = o.recording and s.position = o.position and strpos(s.meta, '"barred":') = 0;
  end if;

  delete from reprise._entries where key in (
    select key from reprise._entries e
    where namespace = _namespace and exists (select from unnest(wrong) w where reprise._kinship(e.meta, e.value, e.key, w) is not null)
    order by key for update);
  return null;
end $$;

create or replace view reprise.mismatches as
select m.namespace::text collate "default" as namespace, m.tool, reprise._jsonb(m.args) as args, m.task_key, m.reads,
  reprise._jsonb(m.differences) as differences, m.found_by, m.read_at, m.found_at
from reprise._mismatches m;

call reprise._describe('mismatches', 'Stored results that differed from live ones, though no known write or expiry had outdated them.', '{
  "namespace": "The tenant.",
  "tool": "The name of the read.",
  "args": "Its arguments as a JSON array, with secrets masked.",
  "task_key": "The task that called it. Null outside a task.",
  "reads": "The key spaces of the stored result. No write to any of them was seen.",
  "differences": "A JSON array of the first places that differed, each with path, before and after. Secrets are masked.",
  "found_by": "audit (that mode), sample (the audit option) or refresh.",
  "read_at": "When the stored result was read.",
  "found_at": "When the mismatch was found."
}');
