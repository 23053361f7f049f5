-- A gateway of format 1 would misread what follows. Its writes, and each read that it could get wrong,
-- need a column that is renamed here, so one that is left running can only fail.
ALTER TABLE games RENAME COLUMN head_token TO commit_token;
ALTER TABLE log RENAME COLUMN personal TO erasable;
ALTER TABLE copies RENAME COLUMN period TO period_key;

-- No sorted set is at this position, so each is built again, in a form that lists its tables.
UPDATE games SET commit_token = ~commit_token;
DELETE FROM commits;

-- An index takes rows of about 2,700 bytes. A longer key is cut and hashed, and `long_key` holds it whole.
CREATE FUNCTION pg_temp.indexable(key TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN octet_length(key) <= 1700 THEN key
        ELSE left(key, 400) || chr(1) || encode(sha256(convert_to(key, 'UTF8')), 'hex') END
$$;

DELETE FROM standings WHERE tally IS NULL AND table_key LIKE '%|%';

-- Each segment of each period that has a row in `standings`. `name` is `table_key` without the period.
DROP TABLE segments;
CREATE TABLE segments (
    game BIGINT NOT NULL,
    board BIGINT NOT NULL,
    table_key TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    long_key TEXT,
    PRIMARY KEY (game, board, table_key)
);
-- No name is empty. The condition keeps this from a look-up by key, for which the planner takes it while the table is new.
CREATE INDEX segments_by_name ON segments (board, name, game) WHERE name <> '';
INSERT INTO segments
    SELECT game, board, pg_temp.indexable(table_key), pg_temp.indexable(substr(table_key, strpos(table_key, '|'))),
        CASE WHEN octet_length(table_key) > 1700 THEN table_key END
    FROM standings WHERE table_key LIKE '%|%' GROUP BY game, board, table_key;

CREATE TABLE segment_counts (
    game BIGINT NOT NULL,
    board BIGINT NOT NULL,
    segments BIGINT NOT NULL,
    period_key TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (game, board, period_key)
);
INSERT INTO segment_counts
    SELECT game, board, count(*), split_part(table_key, '|', 1) FROM segments GROUP BY 1, 2, 4;

ALTER TABLE standings ADD COLUMN long_key TEXT;
UPDATE standings SET long_key = table_key, table_key = pg_temp.indexable(table_key) WHERE octet_length(table_key) > 1700;
ALTER TABLE copied_rows ADD COLUMN long_key TEXT;
UPDATE copied_rows SET long_key = table_key, table_key = pg_temp.indexable(table_key) WHERE octet_length(table_key) > 1700;

-- A revision with a `base` has no rows of its own: it is that copy with `patch` applied.
ALTER TABLE copies ADD COLUMN base BIGINT, ADD COLUMN patch BYTEA;

-- Results that a rule could not judge, for want of a field.
ALTER TABLE finding_counts ADD COLUMN unjudged BIGINT NOT NULL DEFAULT 0;

-- The keyed hash of each name that was banned when its player was erased. With no `until` the ban is for good.
CREATE TABLE erased_bans (
    game BIGINT NOT NULL,
    until BIGINT,
    name_hash BYTEA PRIMARY KEY
);

-- Which gateway is doing a piece of work that only one need do.
CREATE TABLE leases (
    game BIGINT NOT NULL,
    holder BIGINT NOT NULL,
    held_until BIGINT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (game, name)
);
ALTER TABLE subscribers DROP COLUMN holder, DROP COLUMN held_until;
ALTER TABLE schedules DROP COLUMN holder, DROP COLUMN held_until;

-- Each result's links, for the rules that go by one. An erasure deletes them.
CREATE TABLE link_uses (
    link BIGINT NOT NULL,
    at BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    game BIGINT NOT NULL,
    PRIMARY KEY (link, at, seq)
);

-- The job that rates a case also sets `risk`, and the `boards` on which its player has a rank.
ALTER TABLE cases ADD COLUMN ring BIGINT, ADD COLUMN risk BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN boards TEXT COLLATE "C" NOT NULL DEFAULT '';
CREATE INDEX cases_by_ring ON cases (ring, game, id) WHERE ring IS NOT NULL;

-- Sorted sets, for the layouts that keep theirs here. The ranker gives the bytes their meaning.
CREATE TABLE set_states (
    game BIGINT NOT NULL,
    name TEXT COLLATE "C" PRIMARY KEY,
    state BYTEA NOT NULL
);
-- One with no `shard` has been dropped, and its rows are being deleted.
CREATE TABLE sets (
    game BIGINT NOT NULL,
    id BIGINT PRIMARY KEY,
    shard TEXT COLLATE "C",
    table_key TEXT COLLATE "C" NOT NULL,
    long_key TEXT,
    root BYTEA NOT NULL
) WITH (fillfactor = 70, toast_tuple_target = 8160);
CREATE INDEX sets_by_shard ON sets (shard, table_key);
-- A key begins with its set's id.
CREATE TABLE set_rows (
    game BIGINT NOT NULL,
    key BYTEA PRIMARY KEY,
    value BYTEA NOT NULL
) WITH (fillfactor = 70, toast_tuple_target = 8160);

-- Boards that have rows and are in no catalog: still being filled by whoever knows `filler`, or with 0, to be deleted.
CREATE TABLE loose_boards (
    game BIGINT NOT NULL,
    board BIGINT NOT NULL,
    filler BIGINT NOT NULL,
    PRIMARY KEY (game, board)
);

-- Erased players who had too many results to wipe in one commit.
CREATE TABLE unwiped (
    game BIGINT NOT NULL,
    player BIGINT NOT NULL,
    PRIMARY KEY (game, player)
);

-- Results before `seal_below` may leave `log`, and those before `sealed_below` have. Whoever changes one holds the row of `seals`.
ALTER TABLE games ADD COLUMN seal_below BIGINT NOT NULL DEFAULT 0;
CREATE TABLE seals (
    game BIGINT PRIMARY KEY,
    sealed_below BIGINT NOT NULL
);
INSERT INTO seals SELECT id, 0 FROM games;

CREATE TABLE sealed_blocks (
    game BIGINT NOT NULL,
    number BIGINT NOT NULL,
    results BYTEA NOT NULL,
    PRIMARY KEY (game, number)
) WITH (toast_tuple_target = 8160);

CREATE TABLE sealed_runs (
    game BIGINT NOT NULL,
    id BIGINT NOT NULL,
    level BIGINT NOT NULL,
    first_seq BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (game, id)
);
-- A merge deletes as many pages as it adds, and an early vacuum lets it use their room.
CREATE TABLE sealed_pages (
    game BIGINT NOT NULL,
    run BIGINT NOT NULL,
    last_key BYTEA NOT NULL,
    keys BYTEA NOT NULL,
    PRIMARY KEY (game, run, last_key)
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0);
-- Sealing deletes rows as fast as they come. A vacuum that pauses falls behind, and the indexes then outgrow memory.
ALTER TABLE log SET (autovacuum_vacuum_cost_delay = 0);
ALTER TABLE link_uses SET (autovacuum_vacuum_cost_delay = 0);

-- 1 for a result that was late, and counts all the same.
ALTER TABLE log ADD COLUMN excused BIGINT;

-- On a decision: how many results it changed.
ALTER TABLE log ADD COLUMN restated BIGINT;

-- Every key that a gateway has had. No row is deleted, so no name is used again.
CREATE TABLE keys (
    created_at BIGINT NOT NULL,
    name TEXT PRIMARY KEY,
    settings TEXT NOT NULL,
    in_file BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT
);

-- On a result that was sent under the name of a merged player: whose it then was. `player` is the sender.
ALTER TABLE log ADD COLUMN held_by BIGINT;

-- Who signed in through a provider. `key_hash` is then empty.
ALTER TABLE sign_ins ADD COLUMN person TEXT;

-- A game's changes of profiles are numbered, so that gateways can keep their copies true.
CREATE TABLE profile_clocks (
    game BIGINT PRIMARY KEY,
    changed BIGINT NOT NULL,
    wiped BIGINT NOT NULL
);

CREATE TABLE profiles (
    game BIGINT NOT NULL,
    changed BIGINT NOT NULL,
    name_hash BYTEA PRIMARY KEY,
    body TEXT NOT NULL
);
CREATE INDEX profiles_by_change ON profiles (game, changed);
