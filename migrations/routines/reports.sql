-- Savings: adding to the counters, and the one definition of every figure that is made from them.

create or replace function reprise._merged(histograms jsonb[]) returns jsonb language plpgsql immutable as $$
begin
  return (
    select coalesce(jsonb_object_agg(bucket, n), '{}') from (
      select (b).key collate "C" as bucket, sum((b).value::float8)::bigint as n
      from (select jsonb_each(unnest(histograms)) as b) buckets group by 1
    ) sums
  );
end $$;

-- Adds rows of counts up. The columns that are not counts are taken from the first row.
create or replace function reprise._summed(counts reprise._tool_counts[]) returns reprise._tool_counts
language plpgsql immutable as $$
declare
  s reprise._tool_counts := counts[1];
begin
  if cardinality(counts) = 1 then return s; end if;
  select sum(hits), sum(misses), sum(uncached), sum(failures), sum(hit_ms), sum(miss_ms), sum(saved_ms), sum(saved_cost),
    sum(result_tokens), sum(saved_input_tokens), sum(saved_output_tokens), reprise._merged(array_agg(hit_times)),
    reprise._merged(array_agg(miss_times)), reprise._merged(array_agg(extra_times)), sum(checked), sum(wrong)
  into s.hits, s.misses, s.uncached, s.failures, s.hit_ms, s.miss_ms, s.saved_ms, s.saved_cost, s.result_tokens,
    s.saved_input_tokens, s.saved_output_tokens, s.hit_times, s.miss_times, s.extra_times, s.checked, s.wrong
  from unnest(counts);
  select jsonb_object_agg(key, total) into s.plans
  from (select e.key, sum(e.value::float8) as total from unnest(counts) c, jsonb_each(c.plans) e group by 1) sums;
  return s;
end $$;

-- The middle of the bucket that holds the median, which is within 4.5% of it. Null for an empty histogram.
create or replace function reprise._median(histogram jsonb) returns float8 language plpgsql immutable as $$
begin
  return (
    select power(2::float8, (min(bucket) + 0.5) / 8 - 10) from (
      select key::int as bucket, sum(value::bigint) over (order by key::int) as so_far, sum(value::bigint) over () as total
      from jsonb_each(histogram)
    ) running where so_far * 2 >= total
  );
end $$;

-- An engine numbers its batches and sends one only when the one before is stored. Rows are locked in key order.
create or replace function reprise._count(_writer text, _batch text, counts text) returns setof text language plpgsql
set jit = off as $$
declare
  r reprise._tool_counts;
begin
  return next null;
  insert into reprise._count_writers as w (id, batch, updated_at) values (_writer, _batch::bigint, reprise._now())
  on conflict (id) do update set batch = excluded.batch, updated_at = excluded.updated_at where w.batch < excluded.batch;
  if not found then return; end if;

  for r in
    select n.* from jsonb_array_elements(counts::jsonb) c, unnest(array['hour', 'day', 'all']) g,
      jsonb_populate_record(null::reprise._tool_counts, c || jsonb_build_object('grain', g, 'updated_at', reprise._now(),
        'at', case g when 'all' then 'epoch' else date_trunc(g, reprise._time((c -> 'at')::float8), 'UTC') end)) n
    order by n.grain, n.namespace, n.at, n.tool
  loop
    insert into reprise._tool_counts as t select r.*
    on conflict (grain, namespace, at, tool) do update
    set (kind, hits, misses, uncached, failures, hit_ms, miss_ms, saved_ms, saved_cost, result_tokens, saved_input_tokens,
      saved_output_tokens, hit_times, miss_times, extra_times, plans, checked, wrong, updated_at) = (
      select kind, hits, misses, uncached, failures, hit_ms, miss_ms, saved_ms, saved_cost, result_tokens, saved_input_tokens,
        saved_output_tokens, hit_times, miss_times, extra_times, plans, checked, wrong, updated_at
      from reprise._summed(array[r, t])
    );
  end loop;
end $$;

-- It takes a row and reads no table, so the view below and `stats()` share it, and it needs no privilege.
--
-- The overhead is made from medians, because a mean would charge a tool with the first connection or a wait for a lease.
-- A write is never called costly, because its receipt is not there to save time.
create or replace function reprise._figures(c reprise._tool_counts) returns table (
  kind text, calls bigint, hits bigint, misses bigint, uncached bigint, failures bigint, hit_rate float8,
  avoided_share float8, p50_hit_ms float8, p50_miss_ms float8, saved_ms float8, overhead_ms float8, net_saved_ms float8,
  saved_cost float8, result_tokens bigint, saved_input_tokens bigint, saved_output_tokens bigint, is_costly boolean
) language sql immutable as $$
  with medians as materialized (
    select reprise._median(c.hit_times) as hit, reprise._median(c.miss_times) as miss, reprise._median(c.extra_times) as extra
  )
  select c.kind, calls, c.hits, c.misses, c.uncached, c.failures, c.hits::float8 / nullif(c.hits + c.misses, 0),
    c.hits::float8 / nullif(calls, 0), hit, miss, c.saved_ms, overhead, c.saved_ms - overhead,
    c.saved_cost - coalesce((c.plans -> 'wastedCost')::float8, 0), c.result_tokens::bigint,
    (c.saved_input_tokens - coalesce((c.plans -> 'wastedInputTokens')::float8, 0))::bigint,
    (c.saved_output_tokens - coalesce((c.plans -> 'wastedOutputTokens')::float8, 0))::bigint,
    c.kind <> 'write' and c.hits + c.misses >= 20 and overhead > c.saved_ms
      and c.saved_cost + c.saved_input_tokens + c.saved_output_tokens = 0
  from medians, lateral (
    select c.hits + c.misses + c.uncached as calls, c.hits * coalesce(hit, 0) + c.misses * coalesce(extra, 0)
      + coalesce((c.plans -> 'wastedMs')::float8, 0) as overhead
  ) derived
$$;

create or replace view reprise.tool_stats as
select c.namespace::text collate "default" as namespace, c.tool::text collate "default" as tool, f.*,
  c.updated_at as last_counted_at, coalesce(c.checked, 0) as checked, coalesce(c.wrong, 0) as wrong
from reprise._tool_counts c, reprise._figures(c) f
where c.grain = 'all';

call reprise._describe('tool_stats', 'What caching has saved, per tool, since its first call. Engines store their counts every few seconds.', '{
  "namespace": "The tenant.",
  "tool": "The name of the tool or of the one-off step.",
  "kind": "pure, read, write, step (a one-off) or task (a nested task).",
  "calls": "Measured: hits + misses + uncached.",
  "hits": "Measured: calls that were answered without running the tool.",
  "misses": "Measured: calls that could have been answered, and were not.",
  "uncached": "Measured: calls that always run, such as ttl 0 or once false.",
  "failures": "Measured: those of the misses and uncached calls that failed.",
  "checked": "Measured: stored results that an audit or a refresh compared with a live one.",
  "wrong": "Measured: those of them that differed. reprise.mismatches lists them.",
  "hit_rate": "Measured: hits / (hits + misses). Null if both are 0.",
  "avoided_share": "Measured: hits / calls.",
  "p50_hit_ms": "Measured, to within 4.5%: the median time of a hit.",
  "p50_miss_ms": "Measured, to within 4.5%: the median time of a miss that succeeded, the tool included.",
  "saved_ms": "Estimated: for each hit, the time that the tool took when it made that result.",
  "overhead_ms": "Estimated: hits x the median hit + misses x the median time that caching added to a miss + the time of wasted guesses.",
  "net_saved_ms": "Estimated: saved_ms - overhead_ms.",
  "saved_cost": "Estimated: for each hit, the declared or reported cost of the call that made its result.",
  "result_tokens": "Estimated: the size in tokens of the results that hits served.",
  "saved_input_tokens": "Estimated: for each hit, the input tokens that a model reported when the result was made.",
  "saved_output_tokens": "Estimated: the same for output tokens.",
  "is_costly": "Over 20 or more look-ups, caching has cost more time than it saved, and saved no money or model tokens.",
  "last_counted_at": "When counts were last stored."
}');
