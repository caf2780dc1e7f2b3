-- lz4 inserts large results about a third faster than the default, where the server was built with it.
do $$
begin
  alter table reprise._steps alter value set compression lz4, alter args set compression lz4;
  alter table reprise._entries alter value set compression lz4;
exception when feature_not_supported then null;
end $$;
