#!/usr/bin/env bash
# A short chaos run. It starts a server of its own, since it crashes it.
set -euo pipefail
node --import tsx test/chaos/run.ts --operations 100000 --faults 25 --minutes 4
