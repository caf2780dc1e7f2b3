#!/usr/bin/env bash
# Each guide, from an empty folder with the packed product.
set -euo pipefail
need postgresql-client
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tarball=$work/$(npm pack --silent --pack-destination "$work" | tail -n 1)

for guide in docs/guides/*.md; do node test/guides/follow.mjs "$guide" "$tarball"; done
# On a later Node, npm picks a later release of the AI SDK.
npm install --silent --prefix "$work/node24" node@24
PATH=$work/node24/node_modules/node/bin:$PATH node test/guides/follow.mjs docs/guides/agent.md "$tarball"
