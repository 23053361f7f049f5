# shellcheck shell=bash disable=SC2034,SC2119,SC2120 # the benchmarks use what looks unused here
# What every benchmark shares: throwaway servers on loopback, stopped when it ends.
set -euo pipefail

scoregate=${CARGO_TARGET_DIR:-target}/release/scoregate
loadtest=$scoregate-loadtest
scratch=$(mktemp -d)
started=()
trap 'kill "${started[@]}" 2>/dev/null; wait; rm -rf "$scratch"' EXIT

wait_for() {
  for _ in $(seq 30000); do
    if "$@" >/dev/null 2>&1; then return; fi
    sleep 0.02
  done
  echo "gave up waiting for: $*" >&2
  exit 1
}

mkfifo "$scratch/requests" "$scratch/answers"
scripts/postgres shared_buffers=1GB max_connections=200 <"$scratch/requests" >"$scratch/answers" &
started+=($!)
exec 3>"$scratch/requests" 4<"$scratch/answers"

# Sets $redis_port and $ranker. Arguments are settings.
start_redis() {
  redis_port=$((10000 + RANDOM % 10000))
  mkdir "$scratch/$redis_port"
  redis-server --bind 127.0.0.1 --port "$redis_port" --save '' --dir "$scratch/$redis_port" "$@" >"$scratch/redis.log" &
  started+=($!)
  wait_for redis-cli -p "$redis_port" ping
  ranker=redis://127.0.0.1:$redis_port
}
start_redis

# Sets $database.
new_database() {
  echo database >&3
  read -r database <&4
}

# Prints the benchmarks' configuration with a key, which every command then uses.
SCOREGATE_KEY=$("$scoregate" key new --json | jq -r .secret)
export SCOREGATE_KEY
with_key() {
  cat bench/scoregate.toml
  printf '[keys.bench]\nroles = ["admin"]\nsha256 = "%s"\n' "$(printf %s "$SCOREGATE_KEY" | sha256sum | cut -c1-64)"
}
wide='[games.arena.boards.season.layouts.wide]
sharding = "hash"
shards = 16'

# Serves a configuration on $database and $ranker, and sets $gateway and $SCOREGATE_URL.
start_gateway() {
  : >"$scratch/gateway.out"
  "$scoregate" serve -c "$1" --ledger "$database" --ranker "$ranker" >"$scratch/gateway.out" 2>"$scratch/gateway.log" &
  gateway=$!
  started+=("$gateway")
  wait_for grep -q http:// "$scratch/gateway.out"
  SCOREGATE_URL=$(grep -o 'http://.*' "$scratch/gateway.out")
  export SCOREGATE_URL
}

stop_gateway() {
  kill "$gateway"
  wait "$gateway"
}

# Like the baselines' traffic, this is spread evenly and has no matches, retries or cheaters.
load() { "$loadtest" --bare --json --skew 1 --retries 0 --cheaters 0 --solo --check "${checked:-100000}" --mix "$@"; }
fill() { load submit --fill --seconds 0 --players "$@" >/dev/null; }
writes() { load submit "$@" | jq .results_per_second; }
reads() { load "$@" --seconds 5 | jq '.requests[].per_second'; }
get() { curl -sSf -H "Authorization: Bearer $SCOREGATE_KEY" "$SCOREGATE_URL/v1/games/arena/$1"; }

median() { printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"; }
ratio() { awk -v a="$1" -v b="$2" 'BEGIN { printf "%.2f", a / b }'; }

# Prints the seconds that a command takes.
seconds() {
  local TIMEFORMAT=%R
  { time "$@" >"$scratch/output" 2>&5; } 5>&2 2>&1
}

are_ready() { get boards/season/layouts | jq -e 'all(.layouts[]; .state == "ready")'; }

# Prints one of the gateway's memory figures in MB: VmRSS now, or VmHWM at its peak.
memory() { awk -v name="$1:" '$1 == name { printf "%.0f", $2 * 1024 / 1e6 }' "/proc/$gateway/status"; }

# Keeps one run's figure under a name. `middle` gives the median of that name's runs.
note() {
  echo "${2:?$1 was not measured}" >>"$scratch/figure-$1"
  echo "$1: $2" >&2
}
middle() {
  local runs
  mapfile -t runs <"$scratch/figure-$1"
  median "${runs[@]}"
}
