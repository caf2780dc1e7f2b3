#!/usr/bin/env bash
# The proxy between both official clients and the reference servers, the samples of docs/mcp.md, and a short benchmark.
set -euo pipefail
npm ci --prefix test/mcp-servers --no-audit --no-fund
npx vitest run -c test/mcp-servers/vitest.config.ts
node --import tsx test/bench/mcp.ts 100
