-- lz4 inserts large results about a third faster than the default, where the server was built with it.
do $$
begin
  alter table reprise._steps alter value set compression lz4, alter args set compression lz4;
  alter table reprise._entries alter value set compression lz4;
exception when feature_not_supported then null;
end $$;

-- These indexes serve retention. The counters' `updated_at` has none, because it would be rewritten with every count.
create index if not exists _resumes_saved on reprise._resumes (saved_at);
create index if not exists _tool_counts_at on reprise._tool_counts (at);

-- Counting a hit rewrites a recording's row. With room on the row's own page, that leaves its three indexes alone.
alter table reprise._trajectories set (fillfactor = 50);
