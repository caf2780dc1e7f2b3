#!/usr/bin/env bash
# The samples of docs/schedules.md, and the scheduled report run by a real cron daemon from the manual's crontab line.
set -euo pipefail
need cron postgresql-client

work=$(mktemp -d)
entry=/etc/cron.d/reprise-ci-$$
started=()
finish() {
  rm -f "$entry"
  for pid in "${started[@]}"; do kill "$pid" 2>/dev/null || true; done
  rm -rf "$work"
}
trap finish EXIT

# The first sample in a language, on the given page or else in docs/schedules.md.
sample() { awk -v fence='```'"$1" '$0 == fence { on = 1; next } on && $0 == "```" { exit } on' "${2:-docs/schedules.md}"; }
expect() { [ "$2" = "$3" ] || { echo "$1: expected $3, got $2" >&2; exit 1; }; }
emails() { find "$OUTBOX" -type f | wc -l; }
await() {
  for _ in $(seq 150); do
    [ "$(grep -c "$2" "$1")" -ge "$3" ] && return
    sleep 1
  done
  echo "Gave up waiting for \"$2\" in:" >&2
  cat "$1" >&2
  exit 1
}

export DATABASE_URL=$REPRISE_TEST_DATABASE_URL OUTBOX=$work/outbox
bash -euc "$(sample sh examples/scheduled-report/README.md)" | tee "$work/by-hand"
grep -q "tasks: 2 partial; steps: 2 live, 3 reused" "$work/by-hand"
expect "emails by hand" "$(emails)" 2

touch "$work/worker"
node --input-type=module -e "$(sample js)" >"$work/worker" &
started=($!)
await "$work/worker" "Next slot" 1
kill "${started[0]}"
wait "${started[0]}"
started=()
expect "slots in trouble" "$(psql "$DATABASE_URL" -Atc "$(sample sql)")" ""

# An application's folder, with the command linked as npm links it.
mkdir -p "$work/node_modules/.bin"
ln -s "$PWD/dist/cli.js" "$work/node_modules/.bin/reprise"
ln -s "$PWD"/node_modules/{drizzle-orm,pg} "$work/node_modules"
cp examples/scheduled-report/{job,report}.ts "$work"
printf 'DATABASE_URL=%s\nOUTBOX=%s\n' "$DATABASE_URL" "$OUTBOX" >"$work/.env"
command=$(sample crontab docs/guides/cron-report.md | cut -d' ' -f6- | sed "s|/usr/bin/node|$(node -p process.execPath)|; s|/srv/app|$work|g")
echo "* * * * * root $command --date 2027-01-05 >>$work/log 2>&1; echo \"exit \$?\" >>$work/log" >"$entry"
chmod 644 "$entry"
touch "$work/log"
env -i /usr/sbin/cron -f &
started=($!)

await "$work/log" "^exit" 1
expect "emails after cron's first run" "$(emails)" 4
psql "$DATABASE_URL" -qc "update orders set quantity = 2 where product = 'cheese'"
await "$work/log" "^exit" 2
cat "$work/log"
expect "clean exits" "$(grep -c '^exit 0$' "$work/log")" 2
expect "lines of output" "$(wc -l <"$work/log")" 4
grep -q "tasks: 2 partial; steps: 2 live, 3 reused" "$work/log"
expect "emails after the fix" "$(emails)" 4
