-- Vectors for semantic matching. Their table needs pgvector, so it is made on first use and not by a migration.
-- A *family* is everything about a call but its free text; only vectors of one family are ever compared.

-- Embedders differ in width, and an index holds one width, so there is one index for each.
create or replace function reprise.enable_semantic(dimensions integer) returns void language plpgsql as $$
declare
  home regnamespace;
  release integer[];
begin
  if to_regclass('reprise._vectors_' || dimensions) is not null then return; end if;
  perform pg_advisory_xact_lock(8243118303933133158);
  if not exists (select from pg_extension where extname = 'vector') then create extension vector; end if;
  select extnamespace, (regexp_match(extversion, '(\d+)\.(\d+)'))::integer[] into home, release
  from pg_extension where extname = 'vector';
  if release < array[0, 8] then raise feature_not_supported using message = 'pgvector is older than 0.8'; end if;

  execute format($sql$
    create table if not exists reprise._vectors (
      family text collate "C" not null,
      entry text collate "C" references reprise._entries on delete cascade,
      task text collate "C" references reprise._trajectories on delete cascade,
      text text not null,
      embedding %1$s.vector not null,
      unique (entry, family),
      unique (task, family)
    );
    alter table reprise._vectors alter embedding set storage main, replica identity full;
    create index if not exists _vectors_family on reprise._vectors (family);
    create index if not exists %3$I on reprise._vectors using hnsw ((embedding::%1$s.halfvec(%2$s)) %1$s.halfvec_ip_ops)
    where %1$s.vector_dims(embedding) = %2$s;
  $sql$, home, dimensions, '_vectors_' || dimensions);
end $$;

-- The nearest few to a unit vector, best first. A target is an entry's key or a task's id.
create or replace function reprise._nearest(_family text, _vector text, dimensions text)
returns table (target text, score text, request text)
language plpgsql set enable_seqscan = off set jit = off as $$
declare
  home regnamespace;
  candidates text := 'select * from reprise._vectors where family = $1';
begin
  perform reprise.enable_semantic(dimensions::integer);
  select extnamespace into home from pg_extension where extname = 'vector';
  -- A small family is scanned whole: that is exact, and the graph would mostly offer other families' vectors.
  if (select count(*) from (select from reprise._vectors where family = _family limit 1000) some_rows) = 1000 then
    perform set_config('hnsw.iterative_scan', 'relaxed_order', true);
    candidates := format($sql$
      select * from reprise._vectors where family || '' = $1 and %1$s.vector_dims(embedding) = %2$s
      order by embedding::%1$s.halfvec(%2$s) operator(%1$s.<#>) $2::%1$s.halfvec(%2$s) limit 10
    $sql$, home, dimensions::integer);
  end if;
  return query execute format($sql$
    select coalesce(entry, task) collate "default", (1 - distance)::text, text
    from (select *, embedding operator(%1$s.<=>) (select $2::%1$s.vector) as distance from (%2$s) c order by distance limit 5) n
  $sql$, home, candidates) using _family, _vector;
end $$;

-- Does nothing if the entry or the recording is not there: a vector never outlives its result.
create or replace function reprise._keep_vector(_family text, target text, _text text, _vector text) returns setof text
language plpgsql set enable_seqscan = off set jit = off as $$
begin
  insert into reprise._vectors
  select v.* from (select) one
  left join reprise._entries e on e.key = target
  left join reprise._trajectories t on t.task = target
  cross join json_populate_record(null::reprise._vectors,
    json_build_object('family', _family, 'entry', e.key, 'task', t.task, 'text', _text, 'embedding', _vector)) v
  where e.key is not null or t.task is not null
  on conflict do nothing;
exception when foreign_key_violation then null;
end $$;
