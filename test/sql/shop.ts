// The schema of the differential test, and the random queries and changes that it makes.

const SHOPS = ["a", "b", "c", "d", "e", "f", "g", "x/y"]
const IDS = 6

export const schemaFor = (role) => `
  create table shops (shop text, id int, n int);
  create table orders (shop varchar, id int, n int);
  create table lines (shop text, id int, n int) partition by range (id);
  create table lines_low partition of lines for values from (minvalue) to (3);
  create table lines_high partition of lines for values from (3) to (maxvalue);
  create table notes (shop text, id int, n int);
  create table unwatched (shop text, id int, n int);
  do $$ declare t text; begin
    foreach t in array '{shops,orders,lines,notes,unwatched}'::text[] loop
      execute format('insert into %I select shop, id, id from unnest(%L::text[]) shop, generate_series(0, ${IDS - 1}) id', t, '{${SHOPS.join()}}');
    end loop;
  end $$;
  select reprise.watch('shops', 'shops/{shop}'), reprise.watch('orders', 'orders/{shop}/{id}'),
    reprise.watch('lines', 'lines/{shop}'), reprise.watch('notes', 'notes/{shop}');

  alter table notes enable row level security;
  create policy reading on notes for select using (exists (select from shops s where s.shop = 'a' and s.n % 3 = notes.id % 3));

  create view joined as select o.shop, o.id, l.n from orders o join lines l on l.shop = o.shop and l.id = o.id;
  create view totals as select shop, count(*)::int as id, sum(n)::int as n from joined group by shop;
  create view ranked as select shop, id, rank() over (order by n)::int as n from orders;
  create function in_sql(s text) returns int language sql stable as 'select sum(n)::int from orders where shop = s';
  create function bound(s text) returns int language sql stable return (select max(n) from lines where shop = s);
  create function catching(s text) returns int language plpgsql stable as $$
    declare total int; begin total := (select sum(n) from shops where shop <> s); return 1 / 0;
    exception when division_by_zero then return total; end $$;
  create function dynamic(s text) returns int language plpgsql stable as $$
    declare total int; begin execute 'select sum(n) from ord' || 'ers' into total; return total; end $$;

  analyze;
  create role ${role} login;
  alter role ${role} set jit = off;
  grant select, insert, update, delete on all tables in schema public to ${role};`

/** What each source reads. `changeable` is the name under which a changed definition outdates the baseline. */
const sources = {
  shops: ["shops"],
  orders: ["orders"],
  lines: ["lines"],
  lines_low: ["lines"],
  notes: ["notes", "shops", "orders"],
  joined: ["orders", "lines", "shops"],
  totals: ["orders", "lines", "shops"],
  ranked: ["orders"],
}
const functions = { in_sql: ["orders", "lines"], bound: ["lines"], catching: ["shops"] }

/** Every source and subquery has the columns shop, id and n. Inner queries reuse the outer ones' aliases at times. */
export function queries(random) {
  const { pick, chance, below } = random
  const values = []
  const tables = new Set()
  let isFollowed = true
  const shop = () => (chance(0.7) ? `$${values.push(pick(SHOPS))}${chance(0.1) ? "::text" : ""}` : `'${pick(SHOPS)}'`)
  const named = (among) => {
    const name = pick(Object.keys(among))
    for (const table of among[name]) tables.add(table)
    return name
  }
  const opaque = (text) => ((isFollowed = false), text)

  function source(depth, outer) {
    if (chance(0.01)) return opaque("unwatched")
    if (depth > 1 || chance(0.75)) return named(sources)
    const inner = () => select(depth + 1, outer)
    return pick([
      () => `(${inner()})`,
      () => `(${inner()} order by 3, 2, 1 limit 5)`,
      () => `(${inner()} union ${inner()})`,
      () => `(select distinct on (id) shop, id, n from (${inner()}) d order by id, n, shop)`,
      () =>
        `(select shop, min(id) as id, sum(n)::int as n from (${inner()}) g group by ${pick(["shop", "rollup (shop)"])})`,
      () => `(select shop, id, sum(n) over (partition by id)::int as n from (${inner()}) w)`,
      () =>
        `(with orders as (select * from ${named(sources)} c where ${condition(depth + 1, ["c"], [])}) select shop, id, n from orders)`,
    ])()
  }

  function condition(depth, own, outer) {
    const alias = () => pick(chance(0.2) ? [...own, ...outer] : own)
    const other = () => condition(depth + 0.5, own, outer)
    const simple = [
      () => `${alias()}.shop = ${shop()}`,
      () => `${shop()} = ${alias()}.shop`,
      () => `${alias()}.shop in (${shop()}, ${shop()})`,
      () => `${alias()}.shop = any (array[${shop()}, 'a'])`,
      () => `${alias()}.id = ${below(IDS)}`,
      () => `${pick(own)}.shop = ${pick([...own, ...outer])}.shop`,
      () => pick([() => `${alias()}.shop <> ${shop()}`, () => `${alias()}.shop is null`, () => `${alias()}.n > 2`])(),
    ]
    const compound = [
      () => `(${other()} and ${other()})`,
      () => `(${other()} or ${other()})`,
      () => `not (${other()})`,
      () => `${pick(["exists", "not exists"])} (${select(depth + 1, [...own, ...outer])})`,
    ]
    return pick(depth < 1.5 && chance(0.4) ? compound : simple)()
  }

  function select(depth, outer) {
    const own = [pick([`p${Math.ceil(depth)}`, "t"])]
    let from = `${source(
      depth,
      outer.filter((name) => name !== own[0]),
    )} ${own[0]}`
    for (let joins = depth < 1 ? pick([0, 0, 1, 1, 2]) : pick([0, 0, 0, 1]); joins > 0; joins--) {
      const alias = `j${Math.ceil(depth)}${joins}`
      const kind = pick(["inner", "inner", "left", "left", "right", "full"])
      const isLateral = chance(0.2) && (kind === "inner" || kind === "left")
      const right = isLateral ? `lateral (${select(depth + 1, own)})` : source(depth + 0.5, [])
      const on = `${alias}.id = ${pick(own)}.id${chance(0.7) ? ` and ${alias}.shop = ${pick(own)}.shop` : ""}`
      from += ` ${kind} join ${right} ${alias} `
      if (own.length === 1 && chance(0.2)) from += "using (shop, id)"
      else from += `on ${on}${chance(0.3) ? ` and ${condition(2, [...own, alias], [])}` : ""}`
      own.push(alias)
    }
    const extra = pick([
      ...Array.from({ length: 8 }, () => () => "0"),
      () => `${named(functions)}(${pick(own)}.shop)`,
      () => (depth < 1 ? `(select count(*)::int from (${select(depth + 1, own)}) s)` : "1"),
      () => (chance(0.1) ? opaque("dynamic('')") : "2"),
    ])()
    const n = own.map((alias) => `coalesce(${alias}.n, -1)`).join(" + ")
    const where = chance(0.9) ? ` where ${condition(depth, own, outer)}` : ""
    const narrowed = where && chance(0.5) ? ` and ${own[0]}.shop = ${shop()}` : ""
    return `select ${pick(own)}.shop, ${pick(own)}.id, ${n} + ${extra} as n from ${from}${where}${narrowed}`
  }

  const text = select(0, [])
  return { text, values, tables: [...tables], isFollowed }
}

const onRows = (statement) => (random, isOwner) => {
  // Row security would refuse the reading role some changes to `notes`.
  const table = random.pick(["shops", "orders", "orders", "lines", "lines", "unwatched", ...(isOwner ? ["notes"] : [])])
  const row = () => ({ shop: `'${random.pick(SHOPS)}'`, id: random.below(IDS), n: random.below(9) })
  return { text: statement(table, row(), row()), tables: [table] }
}
const where = ({ shop, id }) => `where shop = ${shop} and id = ${id}`

export const changes = {
  rows: [
    onRows((table, row) => `update ${table} set n = ${row.n} ${where(row)}`),
    onRows((table, row) => `update ${table} set n = (n + 1) % 9 where shop = ${row.shop}`),
    onRows((table, row, to) => `update ${table} set shop = ${to.shop}, id = ${to.id} ${where(row)}`),
    onRows((table, row) => `insert into ${table} values (${row.shop}, ${row.id}, ${row.n})`),
    onRows((table, row) => `delete from ${table} ${where(row)}`),
  ],
  definitions: [
    (random) => ({
      text: `create or replace view joined as select o.shop, o.id, l.n from orders o
        join ${random.pick(["lines", "shops"])} l on l.id = o.id and l.shop ${random.pick(["=", ">"])} o.shop`,
      tables: ["lines"],
    }),
    (random) => ({
      text: `create or replace function in_sql(s text) returns int language sql stable
        as 'select sum(n)::int from ${random.pick(["orders", "lines"])} where shop = s'`,
      tables: ["lines"],
    }),
    (random) => ({
      text: `alter policy reading on notes using (exists (select from ${random.pick(["shops", "orders"])} s
        where s.shop = '${random.pick(SHOPS)}' and s.n % 3 = notes.id % 3))`,
      tables: ["notes"],
    }),
    (random) => ({
      text: `alter table lines detach partition lines_high; update lines_high set n = ${random.below(9)};
        alter table lines attach partition lines_high for values from (3) to (maxvalue); select reprise.watch('lines', 'lines/{shop}')`,
      tables: ["lines"],
    }),
  ],
}
