-- Plans: what has been learned of each job.

-- Stores a plan if the stored one is still the revision that it was learned from, which is '' for none. A repeat of
-- the statement finds its own revision, and answers true again.
create or replace function reprise._save_plan(namespace text, job text, learned_from text, revision text, plan text,
  lines text) returns boolean language plpgsql as $$
#variable_conflict use_column
begin
  -- A crash that loses a plan costs only guesses.
  perform reprise._skip_sync();
  if learned_from = '' then
    insert into reprise._plans (namespace, job, revision, plan, lines, updated_at)
    values ($1, $2, $4, $5, $6::jsonb, reprise._now()) on conflict do nothing;
  else
    update reprise._plans set revision = $4, plan = $5, lines = $6::jsonb, updated_at = reprise._now()
    where namespace = $1 and job = $2 and revision = learned_from;
  end if;
  return exists (select from reprise._plans where namespace = $1 and job = $2 and revision = $4);
end $$;

create or replace view reprise.plans as
select p.namespace::text collate "default" as namespace, p.job::text collate "default" as job, l.kind, l.turn, l.tool,
  l.rule, l.status, l.runs, l.guessed, l.used, p.updated_at
from reprise._plans p, jsonb_to_recordset(p.lines)
  as l(kind text, turn int, tool text, rule text, status text, runs int, guessed int, used int);

call reprise._describe('plans', 'What has been learned of each job: one row for each kind of call that it expects.', '{
  "namespace": "The tenant.",
  "job": "The first part of taskKeyFor.",
  "kind": "read (it is read ahead) or turn (it is called in place of a turn of the model).",
  "turn": "The number of that turn, from 1. Null for a read.",
  "tool": "The read that it calls.",
  "rule": "Where the arguments come from, in words.",
  "status": "active; learning (too few runs agree so far); or dropped (too many of its guesses were wasted).",
  "runs": "Runs that confirmed it.",
  "guessed": "Calls that it started, or turns that it answered.",
  "used": "Those of them that the task went on to use.",
  "updated_at": "When a run last added to the plan."
}');
