#!/usr/bin/env bash
# The package as a user gets it, outside the checkout: from a tarball on Node 20 and 24, and from a git URL.
set -euo pipefail
repo=$PWD
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
tarball=$home/$(npm pack --silent --pack-destination "$home" | tail -n 1)
npm install --silent --prefix "$home/node24" node@24

check_types() {
  "$repo/node_modules/.bin/tsc" --noEmit --strict --pretty false --module nodenext --target es2023 --lib es2023,esnext.disposable \
    --typeRoots "$repo/node_modules/@types" --types node "$@"
}

try() (
  echo "-- $1 on Node $(node --version)"
  cd "$(mktemp -d -p "$home")"
  echo '{ "private": true }' >package.json
  npm install --silent --engine-strict "$1"
  cp "$repo"/test/package/* .
  for url in "" "$REPRISE_TEST_DATABASE_URL"; do
    runs=$(for _ in 1 2; do REPRISE_DATABASE_URL=$url timeout 120 node job.mjs "$PWD"; done | xargs)
    [ "$runs" = "1 1970-01-01T00:00:00.000Z 0 1970-01-01T00:00:00.000Z" ] || { echo "Not a record and a replay: $runs"; exit 1; }
  done
  listed=$(node_modules/.bin/reprise list)
  grep -q "job:" <<<"$listed"
  for entry in effect schedule agents mcp semantic compress client sql testing; do
    node --input-type=module -e "import 'reprise/$entry'"
  done
  [ ! -d node_modules/@huggingface ]
  check_types --skipLibCheck types.mts
  # Reprise's declarations may name only what is installed with it. Faults in those of its dependencies are not ours.
  node -p 'Object.keys(require("reprise/package.json").exports).filter((path) => !path.endsWith(".json"))
    .map((path, i) => `export * as entry${i} from "reprise${path.slice(1)}"`).join("\n")' >entries.mts
  if ! errors=$(check_types entries.mts); then
    grep -q '^node_modules/' <<<"$errors" || { echo "$errors"; exit 1; }
    if grep -E '^(node_modules/reprise/dist/|entries\.mts|error)' <<<"$errors"; then exit 1; fi
  fi
)

try "$tarball"
PATH=$home/node24/node_modules/node/bin:$PATH try "$tarball"
# Node 24 carries the async context by another mechanism.
PATH=$home/node24/node_modules/node/bin:$PATH REPRISE_TEST_STORE=postgres npx vitest run test/engine/branches
try "git+file://$repo#$(git rev-parse HEAD)"
