#!/usr/bin/env bash
# Python clients against `reprise serve`: the example's module, and Smartflow's SDK as it is published.
set -euo pipefail
need python3 python3-venv
work=$(mktemp -d)
trap 'kill "${server:-}" 2>/dev/null || true; wait; rm -rf "$work"' EXIT
python3 -m venv "$work"
"$work/bin/pip" install -q --disable-pip-version-check smartflow-sdk==0.5.1

export REPRISE_TOKEN="token-$RANDOM$RANDOM" PYTHONDONTWRITEBYTECODE=1
exec 3< <(exec node dist/cli.js serve --port 0 --database-url "$REPRISE_TEST_DATABASE_URL")
server=$!
read -r -t 120 line <&3
export REPRISE_URL="${line##* }"
"$work/bin/python" -m unittest discover -v test/python
