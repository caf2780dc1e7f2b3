#!/usr/bin/env bash
# Real deployments: PgBouncer, roles, isolation defaults, failover, restore, syncs and months of a daily job.
# Then the engine's own tests on a newer Postgres.
set -euo pipefail
need pgbouncer strace
npx vitest run -c test/fleet/vitest.config.ts

newer=$(mktemp -d)
trap 'rm -rf "$newer"' EXIT
# The server runs as an unprivileged user.
chmod 755 "$newer"
micromamba create -y -q -p "$newer/pg" -c conda-forge 'postgresql>=18'
"$newer/pg/bin/postgres" --version
env -u REPRISE_TEST_DATABASE_URL REPRISE_TEST_PG_BIN="$newer/pg/bin" REPRISE_TEST_STORE=postgres \
  npx vitest run test/core test/fleet
