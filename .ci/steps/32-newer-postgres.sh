#!/usr/bin/env bash
# Every test that sends SQL, on Postgres 18 or later. Before the steps, they run on Debian's Postgres 15.
# Here every command and every MCP proxy is a process of the build, which must also end by itself.
# Folders are left out by name, so that a new one is included.
set -euo pipefail
need pgbouncer openssl
newer=$(mktemp -d)
trap 'rm -rf "$newer"' EXIT
# The server runs as an unprivileged user.
chmod 755 "$newer"
micromamba create -y -q -p "$newer/pg" -c conda-forge 'postgresql>=18' pgvector
"$newer/pg/bin/postgres" --version

unset REPRISE_TEST_DATABASE_URL
export REPRISE_TEST_PG_BIN="$newer/pg/bin" REPRISE_TEST_STORE=postgres REPRISE_TEST_PROCESSES=1
npx vitest run --exclude 'test/{agents,chaos,compress,source,values}/**' --exclude 'test/project.test.ts'
npx vitest run -c test/store/vitest.config.ts servers tls
