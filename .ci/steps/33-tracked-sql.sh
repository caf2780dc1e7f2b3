#!/usr/bin/env bash
# Tracked clients under Kysely, Prisma, DataLoader and queues and behind PgBouncer, and a longer run of the differential test.
set -euo pipefail
need pgbouncer
npm ci --prefix test/orms --ignore-scripts --no-audit --no-fund
# Generating a client needs neither Prisma's schema engine, which it would download, nor its check for updates.
(cd test/orms && CHECKPOINT_DISABLE=1 PRISMA_SCHEMA_ENGINE_BINARY=/bin/true npx prisma generate --schema schema.prisma)
npx vitest run -c test/orms/vitest.config.ts
npx tsx test/bench/differential.ts 10000 ci
