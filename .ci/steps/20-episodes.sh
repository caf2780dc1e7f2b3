#!/usr/bin/env bash
# The example, and the recorded agent episodes on both stores.
set -euo pipefail
report=$(npm start)
echo "$report"
grep -q "^   0 live calls" <<<"$report"
grep -q "read ahead$" <<<"$report"
for url in "" "$REPRISE_TEST_DATABASE_URL"; do
  REPRISE_DATABASE_URL=$url node scripts/play-episodes.mjs "$DATA/tau-retail" --expect-avoided 490
  REPRISE_DATABASE_URL=$url node scripts/play-episodes.mjs "$DATA/tau-airline" --expect-avoided 304
done
