-- The shop's own tables, with a few made-up orders. Run `reprise migrate` first.
create table tenants (id text primary key, email text not null);
create table orders (
  id integer generated always as identity primary key,
  tenant text not null references tenants,
  day date not null,
  product text not null,
  cents integer not null
);

-- From here on, any change to a row outdates one day of one tenant, whoever makes it.
select reprise.watch('orders', 'orders/{day}', namespace_column => 'tenant');
select reprise.watch('tenants');

insert into tenants values ('acme', 'sales@acme.example'), ('globex', 'sales@globex.example');
insert into orders (tenant, day, product, cents) values
  ('acme', '2027-01-03', 'coffee', 1200),
  ('acme', '2027-01-03', 'tea', 450),
  ('globex', '2027-01-03', 'bread', 300),
  ('globex', '2027-01-04', 'cheese', 900);
