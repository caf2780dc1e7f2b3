#!/usr/bin/env bash
# The packed product with the real agent frameworks, the samples of docs/agents.md, and a Next.js app.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

npm run --silent build
npm pack --silent --ignore-scripts --pack-destination "$work"
own_node=$(command -v node)
tsc=$PWD/node_modules/.bin/tsc
# `ai` 7 and Mastra need Node 22 or later.
micromamba create -y -q -p "$work/node" -c conda-forge nodejs=24
export PATH=$work/node/bin:$PATH

cd test/integrations
npm ci --ignore-scripts --no-audit --no-fund
npm install --no-save --ignore-scripts --no-audit --no-fund "$work"/reprise-*.tgz
"$tsc" -p .
node --import ./quiet.mjs --test --test-concurrency=1 --test-timeout=600000 ./*.test.mjs
# Node 20 carries a task's context through web streams by another mechanism.
"$own_node" --import ./quiet.mjs --test ai.test.mjs
