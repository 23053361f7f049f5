-- For pgbench: one transaction records a result under a unique id and adds it to a total.
\set number random(1, 100000)
WITH recorded AS (
    INSERT INTO receipts (result, player, points) VALUES (gen_random_uuid()::text, 'p:' || :number, 7)
)
INSERT INTO totals (player, points) VALUES ('p:' || :number, 7)
ON CONFLICT (player) DO UPDATE SET points = totals.points + excluded.points;
