// A store whose time a test can move, by replacing `reprise._now()` in that store alone.

export async function timeMachine(sql) {
  await sql("create table if not exists public.travel as select 0::float8 as days")
  await sql(`create or replace function reprise._now() returns timestamptz language sql stable
    as $$ select statement_timestamp() + (select days from public.travel) * interval '24 hours' $$`)
  return (days) => sql("update public.travel set days = days + $1", [String(days)])
}

/** Rows in each of the store's tables. */
export async function rowCounts(sql) {
  const tables = await sql("select tablename from pg_tables where schemaname = 'reprise'")
  const counts = tables.map(({ tablename }) => `(select count(*) from reprise.${tablename}) as ${tablename}`)
  return (await sql(`select ${counts.join(", ")}`))[0]
}
