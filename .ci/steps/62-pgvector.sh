#!/usr/bin/env bash
# Semantic matching on a real server that has pgvector, which Debian 12 does not package.
set -euo pipefail
prefix=/tmp/reprise-pgvector
[ -x "$prefix/bin/postgres" ] || micromamba create -y -q -p "$prefix" -c conda-forge postgresql pgvector
unset REPRISE_TEST_DATABASE_URL
REPRISE_TEST_PG_BIN=$prefix/bin REPRISE_TEST_PGVECTOR=1 REPRISE_TEST_STORE=postgres npx vitest run test/semantic/engine.test.ts
