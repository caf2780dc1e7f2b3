#!/usr/bin/env bash
# Semantic matching with the real default models: its tests, then its targets.
set -euo pipefail
. test/models/export-nli.sh
test/models/install.sh
npx vitest run -c test/models/vitest.config.ts test/semantic
node scripts/semantic-targets.mjs "$DATA" "$REPRISE_TEST_NLI_MODEL"
