#!/usr/bin/env bash
# Compression on public data, and both scorers with a real model.
set -euo pipefail

npm ci --prefix test/compress/peers --no-audit --no-fund
node scripts/compress-tokens.mjs "$DATA/tau-retail" "$DATA/tau-airline"
node scripts/compress-scaling.mjs json prose spaces open-quotes

. test/models/export-nli.sh
test/models/install.sh
npx vitest run -c test/models/vitest.config.ts test/compress
node scripts/compress-faithfulness.mjs "$DATA/begin-faithfulness" "$REPRISE_TEST_NLI_MODEL"
