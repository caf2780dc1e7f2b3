#!/usr/bin/env bash
# The Python and TypeScript examples against `reprise serve`, and the inspector of a packed build in Chromium.
set -euo pipefail
need python3 chromium fonts-inter
work=$(mktemp -d)
trap 'kill "${server:-}" 2>/dev/null || true; wait; rm -rf "$work"' EXIT

# What `npm pack` ships, so that a file which the inspector needs and the package lacks fails here.
tar -xzf "$work/$(npm pack --ignore-scripts --silent --pack-destination "$work" | tail -1)" -C "$work"
ln -s "$PWD/node_modules" "$work/package/node_modules"

export REPRISE_TOKEN="token-$RANDOM$RANDOM" PYTHONDONTWRITEBYTECODE=1
exec 3< <(REPRISE_TOKEN="$REPRISE_TOKEN viewer,read-only" exec node "$work/package/dist/cli.js" serve --port 0 \
  --database-url "$REPRISE_TEST_DATABASE_URL")
server=$!
read -r -t 120 line <&3
export REPRISE_URL="${line##* }"

summary="2 orders, the first is 9007199254740993"
prints() { diff <(printf '%s\n' "${@:2}") <($1); }
prints "python3 examples/python/report.py" "ran list_orders" "ran summary" "ran send_email" "$summary"
prints "python3 examples/python/report.py" "$summary"
prints "python3 examples/python/report.py changed" "ran list_orders" "$summary"
prints "node examples/client.mjs" live
prints "node examples/client.mjs" replay

npm ci --prefix test/browser --no-audit --no-fund
node --test test/browser/inspector.mjs
