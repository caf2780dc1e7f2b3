-- A watch's template, such as 'orders/{shop}/{id}', and how a row's values are spelled in it.
--
-- Whatever cannot be named exactly is widened to the key space before it. That can cost a hit, but never freshness.

-- A template's parts in order. Each is a piece of fixed text or a column. `{day(paid_at, Europe/Berlin)}` is a column
-- with `is_day`. Columns are numbered from 1 in `depth`.
create or replace function reprise._template_parts(template text)
returns table (n bigint, fixed text, name text, is_day boolean, zone text, depth bigint) language sql immutable as $$
  select n, part[2], btrim(coalesce(day[1], part[1])), day is not null, btrim(day[2], ' ''"'), count(part[1]) over (order by n)
  from regexp_matches(template, '\{([^}]*)\}|([^{]+)', 'g') with ordinality parts (part, n),
    regexp_match(part[1], '^\s*day\s*\(([^,]*)(?:,(.*))?\)\s*$', 'i') day
$$;

-- The key space that covers every row: the segments before the first column.
create or replace function reprise._template_prefix(template text) returns text language sql immutable
as $$ select coalesce(nullif(reprise._trimmed(regexp_replace(template, '[^/]*\{.*', '')), ''), '*') $$;

-- The column that a name in a template means, with the type under its domains. No row if there is none.
-- A text type of an extension, such as `citext`, is allowed but never spelled, so its key space is always widened.
create or replace function reprise._column(relation oid, name text)
returns table (attname name, type oid, is_allowed boolean, is_exact boolean) language sql stable as $$
  with recursive found (attname, type, attcollation) as (
    (select attname, atttypid, attcollation from pg_catalog.pg_attribute
      where attrelid = relation and attnum > 0 and not attisdropped
        and attname in (btrim(name), lower(btrim(name)), btrim(name, '" '))
      order by attname = btrim(name) desc limit 1)
    union all
    select attname, typbasetype, attcollation from found join pg_catalog.pg_type t on t.oid = type where typbasetype <> 0
  )
  select attname, type, is_spelled or typcategory = 'S', is_spelled and coalesce(c.collisdeterministic, true)
  from found join pg_catalog.pg_type t on t.oid = type left join pg_catalog.pg_collation c on c.oid = attcollation,
    lateral (select typtype = 'e' or type = any ('{text,varchar,bpchar,int2,int4,int8,numeric,uuid,date,bool}'::regtype[])) s (is_spelled)
  where typbasetype = 0
$$;

-- A value as JavaScript would print it, or null where an equal value could be printed in another way: a padded number
-- or text, or text in a collation that ignores case. Null too for what cannot be one segment of a key space.
--
-- It asks for the type on every call, since a column can be given another one at any time. It calls no cast, because a
-- user could have defined one and the trigger runs as the owner of our schema.
create or replace function reprise._spell(value anyelement) returns text language plpgsql stable strict as $$
declare
  type regtype;
  -- This variable takes the collation of the value.
  spelled text;
  bytes text collate "C";
begin
  -- The commonest values come first, and in the fewest steps.
  if pg_typeof(value) = any ('{int4,int8,uuid}'::regtype[]) then return concat(value); end if;
  spelled := concat(value);
  if length(spelled) not between 1 and 400 or length(translate(spelled, E'/\x1e\x1f', '')) < length(spelled) then return null; end if;
  if pg_typeof(value) = any ('{text,varchar}'::regtype[]) and pg_collation_for(spelled) = '"default"' then return spelled; end if;

  -- `coalesce` strips a domain.
  type := pg_typeof(coalesce(value, null));
  bytes := spelled;
  if type = any ('{int2,int4,int8,uuid}'::regtype[]) then return spelled; end if;
  -- JSON spells a date in one way, whatever `DateStyle` is.
  if type = 'date'::regtype then return substring(to_json(value)::text collate "C" from '^"(\d{4}-\d\d-\d\d)"$'); end if;
  if type = any ('{text,varchar,bpchar}'::regtype[]) then
    if type = 'bpchar'::regtype and right(bytes, 1) = ' ' then return null; end if;
    return (select spelled from pg_catalog.pg_collation where oid = pg_collation_for(spelled)::regcollation and collisdeterministic);
  end if;
  return case type
    when 'bool'::regtype then spelled::boolean::text
    -- JavaScript drops trailing zeros, and rounds or writes an exponent past about 15 digits.
    when 'numeric'::regtype then case when bytes ~ '^-?\d+(\.\d*[1-9])?$' and bytes !~ '^-?0\.0{6}' and length(bytes) <= 15 then spelled end
    else case when reprise._is_enum(type) then spelled end
  end;
end $$;

create or replace function reprise._is_enum(type regtype) returns boolean language plpgsql stable as $$
begin
  return exists (select from pg_catalog.pg_type where oid = type and typtype = 'e');
end $$;

-- Why a template cannot be used on this table, if so.
create or replace function reprise._template_problem(relation regclass, template text, namespace_column text) returns text
language plpgsql stable as $$
declare
  part record;
begin
  if length(btrim(template, '/ ')) not between 1 and 400 then return 'a key space has 1 to 400 characters'; end if;
  if template !~ '^([^{}]|\{[^{}]+\})*$' or template ~ '\$\{|(^|/):\w|\*.*\{|^\s|\s$' then
    return format('%L is no template. Write it like ''orders/{shop}/{id}'', with columns in braces', template);
  end if;
  for part in
    select p.*, c.* from (
      select name, is_day, zone from reprise._template_parts(template) union all select namespace_column, false, null
    ) p left join reprise._column(relation, p.name) c on true where p.name is not null
  loop
    if not part.is_day and part.type in ('timestamptz'::regtype, 'timestamp'::regtype) then
      return format('"%s" is a timestamp, which has many spellings. Name its day, as in {day(%1$s%s)}', part.name,
        case when part.type = 'timestamptz'::regtype then ', Europe/Berlin' end);
    elsif not part.is_day and part.is_allowed is not true then
      return format('%s has no column "%s" of a text, integer, numeric, uuid, date, boolean or enum type', relation, part.name);
    elsif not part.is_day then continue;
    elsif (part.type in ('timestamptz'::regtype, 'timestamp'::regtype)) is not true then
      return format('%s has no column "%s" of a timestamp type', relation, part.name);
    elsif part.type = 'timestamp'::regtype and part.zone is not null then
      return format('"%s" is a timestamp without time zone, so its day is the one that it shows. Write {day(%1$s)}', part.name);
    -- Postgres reads '+02' with the opposite sign, and 'CET' without its summer time.
    elsif part.type = 'timestamptz'::regtype and (part.zone ~* '^(UTC|[a-z_]+(/[a-z_-]+)+|Etc/GMT[+-]\d+)$') is not true then
      return format('the day of "%s" needs the name of a time zone, as in {day(%1$s, Europe/Berlin)} or {day(%1$s, UTC)}', part.name);
    end if;
    begin
      perform timezone(part.zone, now());
    exception when invalid_parameter_value then
      return format('there is no time zone "%s"', part.zone);
    end;
  end loop;
  return null;
end $$;
