-- An all-time `sum` of `points`, worked out by DuckDB from `scoregate log > log.jsonl`.
WITH RECURSIVE
log AS (FROM read_json('log.jsonl', columns = {
    seq: 'BIGINT', type: 'TEXT', kind: 'TEXT', player: 'TEXT', player_number: 'BIGINT', counts_for: 'BIGINT',
    verdict: 'TEXT', listed: 'BOOLEAN', stats: 'MAP(TEXT, BIGINT)', results: 'STRUCT(seq BIGINT, "to" TEXT)[]'
})),
-- The last decision on a result gives its state.
states AS (
    SELECT step.seq, arg_max(step."to", seq) AS state
    FROM (SELECT seq, unnest(results) AS step FROM log) GROUP BY step.seq
),
merged AS (
    SELECT player_number, arg_max(counts_for, seq) AS counts_for FROM log
    WHERE type = 'decision' AND counts_for IS NOT NULL GROUP BY player_number
    HAVING arg_max(counts_for, seq) <> player_number
),
holders (sender, holder) AS (
    SELECT DISTINCT player_number, player_number FROM log
    WHERE player IS NOT NULL AND player_number NOT IN (SELECT player_number FROM merged)
    UNION ALL
    SELECT player_number, holder FROM merged JOIN holders ON counts_for = sender
),
names AS (SELECT DISTINCT player_number AS holder, player AS name FROM log),
shown AS (
    SELECT if(type = 'result', counts_for, player_number) AS holder FROM log
    WHERE listed IS NOT NULL GROUP BY holder HAVING arg_max(listed, seq)
)
SELECT name, sum(stats['points']) AS score
FROM log JOIN holders ON sender = player_number JOIN shown USING (holder) JOIN names USING (holder) LEFT JOIN states USING (seq)
WHERE type = 'result' AND coalesce(state = 'counted', verdict = 'accepted')
GROUP BY name HAVING score IS NOT NULL ORDER BY score DESC;
