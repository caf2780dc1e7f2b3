-- The shop's own tables, with a few made-up orders.
create table tenants (id text primary key, email text not null);
create table products (name text primary key, cents integer not null);
create table orders (
  id integer generated always as identity primary key,
  tenant text not null references tenants,
  day date not null,
  product text not null references products,
  quantity integer not null
);
create view order_lines as
select tenant, day, product, quantity * cents as cents from orders join products on name = product;

insert into tenants values ('acme', 'sales@acme.example'), ('globex', 'sales@globex.example');
insert into products values ('coffee', 400), ('tea', 450), ('bread', 300), ('cheese', 900);
insert into orders (tenant, day, product, quantity) values
  ('acme', '2027-01-03', 'coffee', 3),
  ('acme', '2027-01-03', 'tea', 1),
  ('globex', '2027-01-03', 'bread', 1),
  ('globex', '2027-01-04', 'cheese', 1);
