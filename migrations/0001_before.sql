-- Schema 2, before its tables change: what must be moved or dropped first.
drop function if exists reprise._renew(text, text);
