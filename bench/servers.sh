# shellcheck shell=bash
# What every benchmark shares: throwaway servers on loopback, stopped when it ends.
set -euo pipefail

scoregate=${CARGO_TARGET_DIR:-target}/release/scoregate
loadtest=$scoregate-loadtest
scratch=$(mktemp -d)
started=()
trap 'kill "${started[@]}" 2>/dev/null; wait; rm -rf "$scratch"' EXIT

wait_for() {
  for _ in $(seq 6000); do
    if "$@" >/dev/null 2>&1; then return; fi
    sleep 0.05
  done
  echo "gave up waiting for: $*" >&2
  exit 1
}

mkfifo "$scratch/requests" "$scratch/answers"
scripts/postgres shared_buffers=1GB max_connections=200 <"$scratch/requests" >"$scratch/answers" &
started+=($!)
exec 3>"$scratch/requests" 4<"$scratch/answers"

redis_port=$((10000 + RANDOM % 20000))
redis-server --bind 127.0.0.1 --port "$redis_port" --save '' --dir "$scratch" >"$scratch/redis.log" &
started+=($!)
wait_for grep -q 'Ready to accept' "$scratch/redis.log"

# Sets $database.
new_database() {
  echo database >&3
  read -r database <&4
}

# Serves a configuration on $database, and sets $gateway, $address and $SCOREGATE_URL.
start_gateway() {
  : >"$scratch/gateway.out"
  "$scoregate" serve -c "$1" --ledger "$database" --ranker "redis://127.0.0.1:$redis_port" \
    >"$scratch/gateway.out" 2>"$scratch/gateway.log" &
  gateway=$!
  started+=("$gateway")
  wait_for grep -q http:// "$scratch/gateway.out"
  address=$(sed 's|.*http://||' "$scratch/gateway.out")
  export SCOREGATE_URL=http://$address
}

stop_gateway() {
  kill "$gateway"
  wait "$gateway"
}

load() { "$loadtest" "$address" "$@"; }
median() { printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"; }
ratio() { awk -v a="$1" -v b="$2" 'BEGIN { printf "%.2f", a / b }'; }

# Prints the seconds that a command takes.
seconds() {
  local TIMEFORMAT=%R
  { time "$@" >"$scratch/output" 2>&5; } 5>&2 2>&1
}

# Prints one of the gateway's memory figures in MB: VmRSS now, or VmHWM at its peak.
memory() { awk -v name="$1:" '$1 == name { printf "%.0f", $2 * 1024 / 1e6 }' "/proc/$gateway/status"; }
