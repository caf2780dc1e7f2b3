#!/usr/bin/env bash
# The Python and TypeScript examples against `reprise serve`.
set -euo pipefail
need python3
trap 'kill "${server:-}" 2>/dev/null || true; wait' EXIT

export REPRISE_TOKEN="token-$RANDOM$RANDOM" PYTHONDONTWRITEBYTECODE=1
exec 3< <(exec node dist/cli.js serve --port 0 --database-url "$REPRISE_TEST_DATABASE_URL")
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
