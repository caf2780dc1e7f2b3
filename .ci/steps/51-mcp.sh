#!/usr/bin/env bash
# The proxy between both official clients and the reference servers, and the samples of docs/mcp.md.
set -euo pipefail
npm ci --prefix test/mcp-servers --no-audit --no-fund
npx vitest run -c test/mcp-servers/vitest.config.ts
