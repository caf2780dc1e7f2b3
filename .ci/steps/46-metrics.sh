#!/usr/bin/env bash
# Prometheus's own checker accepts the metrics. Its package is only unpacked, since installing it starts a server.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(cd "$work" && apt-get update -qq && apt-get download -qq prometheus && dpkg-deb -x prometheus_*.deb .)

REPRISE_DATABASE_URL=$REPRISE_TEST_DATABASE_URL node --input-type=module >"$work/metrics" <<'JS'
import { metrics, tool } from "reprise"
const odd = tool({ name: 'say "é" \\ {}', kind: "pure", cost: 1e-7 }, () => 1)
await odd()
await odd()
process.stdout.write(await metrics())
JS
grep -q 'result="hit"} 1$' "$work/metrics"
"$work/usr/bin/promtool" check metrics <"$work/metrics"
