#!/usr/bin/env bash
# The inspector of a packed build, in Chromium and in Firefox.
set -euo pipefail
need chromium firefox-esr fonts-inter
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# What `npm pack` ships, so that a file which the inspector needs and the package lacks fails here.
tar -xzf "$work/$(npm pack --ignore-scripts --silent --pack-destination "$work" | tail -1)" -C "$work"
ln -s "$PWD/node_modules" "$work/package/node_modules"
export REPRISE_CLI="$work/package/dist/cli.js"

npm ci --prefix test/browser --no-audit --no-fund
for browser in chromium firefox; do
  BROWSER=$browser node --test --test-concurrency=2 test/browser/{inspector,finding,failures,mismatches}.mjs
done
