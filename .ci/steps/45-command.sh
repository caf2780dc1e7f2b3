#!/usr/bin/env bash
# The samples of docs/command.md, from the embedded store to a server.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ln -s "$PWD/examples" "$work/examples"
sed -n '/^```sh$/,/^```$/{/^```/!p}' docs/command.md >"$work/samples.sh"
cli=$PWD/dist/cli.js
reprise() { node "$cli" "$@"; }
cd "$work"
export REPRISE_DATA_DIR=$work/store SERVER_URL=$REPRISE_TEST_DATABASE_URL

source samples.sh >output
cat output
grep -q 'price("tea") .*outdated by reprise invalidate (prices/tea)' output
grep -q 'email(.* replay ' output
grep -q '"table":"steps"' fixture.jsonl
reprise list --database-url "$SERVER_URL" | grep 'daily-report.* fresh '
