-- Mismatches: stored results that differed from live ones, though no known write had outdated them.

-- If a stored result is a copy of a wrong one, the tools that this called, and else null. `copies` has those tools under
-- the time or the key of each wrong result, and then under its hash.
create or replace function reprise._as_copy(meta text, value text, entry text, copies jsonb) returns jsonb
language sql stable as $$
  select case when copies ? split_part(split_part(meta, '"at":', 2), ',', 1) or copies ? entry then coalesce(
    copies -> split_part(split_part(meta, '"at":', 2), ',', 1) -> encode(sha256(convert_to(value, 'UTF8')), 'hex'),
    copies -> entry -> encode(sha256(convert_to(value, 'UTF8')), 'hex')) end
$$;

-- Whether a stored result may have been made from a wrong one. Of the calls inside it, it keeps only the lineages, the
-- key spaces and the oldest time. `sources` has the time of the wrong results by lineage, and then by key space or ''.
create or replace function reprise._is_made_from(meta text, sources jsonb) returns boolean language plpgsql stable as $$
declare
  m constant jsonb := reprise._jsonb(meta);
begin
  return exists (
    select from jsonb_array_elements(m -> 'versions') v, jsonb_array_elements((m -> 'reads') || '[[""]]') r
    where m -> 'oldest' <= sources -> (v ->> 0) -> (r ->> 0));
end $$;

-- Lists the mismatches of one namespace, and outdates each wrong result wherever it is stored. It does not mark
-- their key spaces, which are what cannot be trusted here. A repeat of the statement does no harm.
create or replace function reprise._mismatch(_namespace text, _found json) returns text language plpgsql set jit = off as $$
declare
  copies jsonb;
  sources jsonb;
  bar constant text := ',"barred":"it was outdated by a mismatch","until":' || floor(reprise._ms(reprise._now())) || '}';
  recordings bigint[];
  positions int[];
begin
  insert into reprise._mismatches (id, namespace, tool, args, task_key, reads, differences, found_by, read_at, found_at)
  select id, _namespace, tool, args, task_key, reads, differences, found_by, reprise._time(read_at), reprise._now()
  from json_to_recordset(_found)
    as (id text, tool text, args text, task_key text, reads text[], differences text, found_by text, read_at float8)
  order by id on conflict do nothing;

  with wrong as (select (f -> 'result')::jsonb as w from json_array_elements(_found) f),
  by_name as (
    select name, jsonb_object_agg(w ->> 'hash', w -> 'inner') as hashes from wrong, unnest(array[w ->> 'at', w ->> 'key']) name group by 1
  ), by_lineage as (
    select w ->> 'lineage' as lineage, jsonb_object_agg(w ->> 'space', w -> 'oldest' order by w -> 'oldest') as spaces from wrong group by 1
  )
  select (select jsonb_object_agg(name, hashes) from by_name), (select jsonb_object_agg(lineage, spaces) from by_lineage)
  into copies, sources;

  with kin as materialized (
    select s.recording, s.position, reprise._as_copy(s.meta, s.value, s.entry, copies) as inner_tools
    from reprise._trajectories t join reprise._steps s on s.recording = t.recording
    where t.namespace = _namespace and t.expires_at > reprise._now() and s.kind <> 'write' and (
      reprise._as_copy(s.meta, s.value, s.entry, copies) is not null
      or (strpos(s.meta, '"versions":') > 0 and reprise._is_made_from(s.meta, sources)))
  )
  select array_agg(recording), array_agg(position) into recordings, positions from (
    select recording, position from kin
    union
    -- The fault may lie in a read inside the copy, which would be replayed when the copy runs again.
    select s.recording, s.position
    from (select distinct recording, jsonb_array_elements_text(inner_tools) as tool from kin) inside
    join reprise._steps s using (recording, tool) where reprise._jsonb(s.meta) ? 'parent'
  ) outdated;

  -- Rows are locked in the order in which `_forget` locks them: trajectories, steps, entries.
  if recordings is not null then
    update reprise._trajectories set replayable = false, valid_until = least(valid_until, reprise._now())
    where task in (select task from reprise._trajectories where namespace = _namespace and recording in (select unnest(recordings))
      order by task for update);
    update reprise._steps s set meta = left(s.meta, -1) || bar from unnest(recordings, positions) o (recording, position)
    where s.recording = o.recording and s.position = o.position and strpos(s.meta, '"barred":') = 0;
  end if;

  delete from reprise._entries where key in (
    select key from reprise._entries e
    where namespace = _namespace and (reprise._as_copy(e.meta, e.value, e.key, copies) is not null
      or (strpos(e.meta, '"versions":') > 0 and reprise._is_made_from(e.meta, sources)))
    order by key for update);

  -- Sessions keep results in memory, and ask for these tags. No parent is marked, so a reader of everything is left alone.
  insert into reprise._marks (namespace, tag, seq, invalidation, source, at)
  select distinct _namespace, '>' || signal, (select reprise._tick()), 'mismatch', 'a mismatch', reprise._now()
  from json_array_elements(_found) f, json_array_elements_text(f -> 'result' -> 'signals') signal on conflict do nothing;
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
