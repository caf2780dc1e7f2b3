#!/usr/bin/env bash
# Reading ahead: the speed of a report, and the recorded agent episodes. The floors are a little under the figures in
# docs/plans.md, since a busy machine starts a guess late.
set -euo pipefail
export REPRISE_DATABASE_URL=$REPRISE_TEST_DATABASE_URL
node test/bench/plans.mjs --at-least 4
node scripts/plan-episodes.mjs "$DATA/tau-retail" --pause 20 --ahead 58 --wasted 15
node scripts/plan-episodes.mjs "$DATA/tau-airline" --pause 20 --ahead 37 --wasted 35
node scripts/plan-episodes.mjs "$DATA/workbench" --pause 20 --wasted-of-reads 5
