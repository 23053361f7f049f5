# shellcheck shell=bash disable=SC2154 # servers.sh sets what looks unset here
# Where the time goes, on standard error, if PROFILE is set. It needs `perf`, and the right to sample every process.

samples_a_second=199

# The cores' ticks so far: all of them, and those that a virtual machine's host took.
ticks() { awk '$1 == "cpu" { print $2 + $3 + $4 + $5 + $6 + $7 + $8 + $9, $9 }' /proc/stat; }

# Runs a command, and prints under a title each program's share of all cores, and the busiest functions.
sampled() {
  local title=$1 before after sampler
  shift
  [ -n "${PROFILE:-}" ] || { "$@"; return; }
  perf record -q -a -e cpu-clock -F "$samples_a_second" -o "$scratch/perf" >/dev/null &
  sampler=$!
  before=$(ticks)
  "$@"
  after=$(ticks)
  kill "$sampler"
  wait "$sampler" || true
  # Idle time is not sampled on every machine, so it is taken to be the rest.
  perf script -i "$scratch/perf" -F comm,ip,sym | awk -v title="$title" -v ticks="$before $after" \
    -v a_tick="$(ratio "$samples_a_second" "$(getconf CLK_TCK)")" '
    $1 !~ /^swapper/ {
      name = $1 ~ /^postgres/ ? "PostgreSQL" : $1 ~ /^redis-server/ ? "Redis" : $1 ~ /^tokio/ ? "gateway" : $1 ~ /^sqlx/ ? "SQLite" : $1 ~ /^scoregate-l/ ? "load" : "other"
      programs[name]++; functions[name " " ($2 ~ /^ffff/ ? "kernel" : $3)]++; busy++ }
    END {
      split(ticks, tick); all = (tick[3] - tick[1]) * a_tick
      printf "%s: ", title
      for (name in programs) printf "%s %.0f%%, ", name, 100 * programs[name] / all
      printf "idle %.0f%%; the host took %.0f%%\n", 100 - 100 * busy / all, 100 * (tick[4] - tick[2]) / (tick[3] - tick[1])
      fflush()
      for (name in functions) if (functions[name] > all / 100) printf "  %4.1f%% %s\n", 100 * functions[name] / all, name | "sort -rn" }' >&2
}

# Prints the gateway's counters: results, commits, and the seconds that commits' oldest results were queued.
admitted() {
  curl -sSf -H "Authorization: Bearer $SCOREGATE_KEY" "$SCOREGATE_URL/metrics" | awk '
    /^scoregate_commit_results_sum/ { results = $2 }
    /^scoregate_commit_results_count/ { commits = $2 }
    /^scoregate_admission_wait_seconds_sum/ { queued = $2 }
    END { printf "%d %d %f\n", results, commits, queued }'
}
has_admitted_since() { [ "$(admitted)" != "$1" ]; }

# Prints PostgreSQL's counters: pages read into shared_buffers, and whole pages and bytes of WAL.
stored() {
  [[ $database == postgres* ]] || { echo 0 0 0; return; }
  psql -AtF ' ' "$database" -c "SELECT blks_read, wal_fpi, wal_bytes FROM pg_stat_database, pg_stat_wal WHERE datname = current_database()"
}

# Samples 10 s of submissions under a title. The other arguments go to the load.
profile_writes() {
  [ -n "${PROFILE:-}" ] || return 0
  local title=$1 before stored_before loading
  shift
  before=$(admitted) stored_before=$(stored)
  load submit "$@" --seconds 12 >"$scratch/profiled" &
  loading=$!
  # The load reads the board first, for its check.
  wait_for has_admitted_since "$before"
  sampled "$title" sleep 10
  wait "$loading"
  jq -r '"  \(.results_per_second) results a second, p50 \(.requests.submit.p50_ms) ms, p99 \(.requests.submit.p99_ms) ms"' "$scratch/profiled" >&2
  echo "$before $stored_before $(admitted) $(stored)" | awk '{ results = $7 - $1; commits = $8 - $2
    printf "  a commit: %.0f results, the oldest queued for %.1f ms\n", results / commits, 1000 * ($9 - $3) / commits
    if ($12) printf "  a result: %.1f pages read in, %.1f whole pages and %.1f kB of WAL\n", ($10 - $4) / results, ($11 - $5) / results, ($12 - $6) / results / 1000 }' >&2
}
