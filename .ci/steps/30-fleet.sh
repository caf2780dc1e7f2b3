#!/usr/bin/env bash
# Real deployments: PgBouncer, TLS, roles, isolation defaults, failover, restore, syncs and months of a daily job.
set -euo pipefail
need pgbouncer strace openssl
npx vitest run -c test/store/vitest.config.ts
