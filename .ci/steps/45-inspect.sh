#!/usr/bin/env bash
# With a million stored steps, the commands and the inspector's requests each answer within a second.
set -euo pipefail
node --import tsx test/bench/inspect.ts
