-- lz4 inserts large results about a third faster than the default, where the server was built with it.
do $$
begin
  alter table reprise._steps alter value set compression lz4, alter args set compression lz4;
  alter table reprise._entries alter value set compression lz4;
exception when feature_not_supported then null;
end $$;

-- Ties a receipt to the steps that were saved with its claim; see retention.sql.
create index if not exists _receipts_claimed on reprise._receipts (claimed_at);
