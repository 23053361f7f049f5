# shellcheck shell=bash disable=SC2154 # servers.sh sets what looks unset here
# Where the time of a write goes. It needs `perf`, and the right to sample every process.

# Prints the ledger's counters: results, pages read into shared_buffers, and whole pages and bytes of WAL.
counters() {
  psql -AtF ' ' "$database" -c "SELECT (SELECT max(head_seq) FROM games), blks_read, wal_fpi, wal_bytes
    FROM pg_stat_database, pg_stat_wal WHERE datname = current_database()"
}

has_moved() { [ "$(counters | cut -d ' ' -f 1)" != "${1%% *}" ]; }

# Prints each program's share of all cores, and the ledger's work for a result. Arguments go to `writes`.
profile() {
  local before
  before=$(counters)
  writes "$@" --seconds 12 >"$scratch/rate" &
  # The load reads the board first, for its check.
  wait_for has_moved "$before"
  perf record -q -a -e cpu-clock -F 499 -o "$scratch/perf" -- sleep 10
  wait $!
  echo "results a second: $(<"$scratch/rate")"
  # Idle time is not sampled on every machine, so it is taken to be the rest.
  perf script -i "$scratch/perf" -F comm | awk -v all=$((499 * 10 * $(nproc))) '
    { samples[$1 ~ /^postgres/ ? "PostgreSQL" : $1 ~ /^redis/ ? "Redis" : $1 ~ /^tokio/ ? "gateway" : $1 ~ /^scoregate-l/ ? "load" : $1 ~ /^swapper/ ? "idle" : "other"]++ }
    END { for (name in samples) if (name != "idle") { busy += samples[name]; printf "%s %.0f%%, ", name, 100 * samples[name] / all }
          printf "idle %.0f%%\n", 100 - 100 * busy / all }'
  echo "$before $(counters)" | awk '{ n = $5 - $1
    printf "for a result: %.1f pages read in, %.1f whole pages and %.1f kB of WAL\n", ($6 - $2) / n, ($7 - $3) / n, ($8 - $4) / n / 1000 }'
}
