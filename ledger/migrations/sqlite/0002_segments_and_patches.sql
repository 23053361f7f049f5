-- The PostgreSQL migration of this number gives the reasons. SQLite indexes keys of any length, so none is cut.
ALTER TABLE games RENAME COLUMN head_token TO commit_token;
ALTER TABLE log RENAME COLUMN personal TO erasable;
ALTER TABLE copies RENAME COLUMN period TO period_key;

UPDATE games SET commit_token = ~commit_token;
DELETE FROM commits;

DELETE FROM standings WHERE tally IS NULL AND table_key LIKE '%|%';

DROP TABLE segments;
CREATE TABLE segments (
    game INTEGER NOT NULL,
    board INTEGER NOT NULL,
    table_key TEXT NOT NULL,
    name TEXT NOT NULL,
    long_key TEXT,
    PRIMARY KEY (game, board, table_key)
) STRICT;
CREATE INDEX segments_by_name ON segments (board, name, game) WHERE name <> '';
INSERT INTO segments
    SELECT game, board, table_key, substr(table_key, instr(table_key, '|')), NULL
    FROM standings WHERE table_key LIKE '%|%' GROUP BY game, board, table_key;

CREATE TABLE segment_counts (
    game INTEGER NOT NULL,
    board INTEGER NOT NULL,
    segments INTEGER NOT NULL,
    period_key TEXT NOT NULL,
    PRIMARY KEY (game, board, period_key)
) STRICT;
INSERT INTO segment_counts
    SELECT game, board, count(*), substr(table_key, 1, instr(table_key, '|') - 1) FROM segments GROUP BY 1, 2, 4;

ALTER TABLE standings ADD COLUMN long_key TEXT;
ALTER TABLE copied_rows ADD COLUMN long_key TEXT;

ALTER TABLE copies ADD COLUMN base INTEGER;
ALTER TABLE copies ADD COLUMN patch BLOB;

ALTER TABLE finding_counts ADD COLUMN unjudged INTEGER NOT NULL DEFAULT 0;

CREATE TABLE erased_bans (
    game INTEGER NOT NULL,
    until INTEGER,
    name_hash BLOB PRIMARY KEY
) STRICT;

CREATE TABLE leases (
    game INTEGER NOT NULL,
    holder INTEGER NOT NULL,
    held_until INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (game, name)
) STRICT;
ALTER TABLE subscribers DROP COLUMN holder;
ALTER TABLE subscribers DROP COLUMN held_until;
ALTER TABLE schedules DROP COLUMN holder;
ALTER TABLE schedules DROP COLUMN held_until;

CREATE TABLE link_uses (
    link INTEGER NOT NULL,
    at INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    game INTEGER NOT NULL,
    PRIMARY KEY (link, at, seq)
) STRICT, WITHOUT ROWID;

ALTER TABLE cases ADD COLUMN ring INTEGER;
ALTER TABLE cases ADD COLUMN risk INTEGER NOT NULL DEFAULT 0;
ALTER TABLE cases ADD COLUMN boards TEXT NOT NULL DEFAULT '';
CREATE INDEX cases_by_ring ON cases (ring, game, id) WHERE ring IS NOT NULL;

CREATE TABLE set_states (
    game INTEGER NOT NULL,
    name TEXT PRIMARY KEY,
    state BLOB NOT NULL
) STRICT;
CREATE TABLE sets (
    game INTEGER NOT NULL,
    id INTEGER PRIMARY KEY,
    shard TEXT,
    table_key TEXT NOT NULL,
    long_key TEXT,
    root BLOB NOT NULL
) STRICT;
CREATE INDEX sets_by_shard ON sets (shard, table_key);
CREATE TABLE set_rows (
    game INTEGER NOT NULL,
    key BLOB PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;

CREATE TABLE loose_boards (
    game INTEGER NOT NULL,
    board INTEGER NOT NULL,
    filler INTEGER NOT NULL,
    PRIMARY KEY (game, board)
) STRICT;

CREATE TABLE unwiped (
    game INTEGER NOT NULL,
    player INTEGER NOT NULL,
    PRIMARY KEY (game, player)
) STRICT;

ALTER TABLE games ADD COLUMN seal_below INTEGER NOT NULL DEFAULT 0;
CREATE TABLE seals (
    game INTEGER PRIMARY KEY,
    sealed_below INTEGER NOT NULL
) STRICT;
INSERT INTO seals SELECT id, 0 FROM games;

CREATE TABLE sealed_blocks (
    game INTEGER NOT NULL,
    number INTEGER NOT NULL,
    results BLOB NOT NULL,
    PRIMARY KEY (game, number)
) STRICT;

CREATE TABLE sealed_runs (
    game INTEGER NOT NULL,
    id INTEGER NOT NULL,
    level INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    PRIMARY KEY (game, id)
) STRICT;
CREATE TABLE sealed_pages (
    game INTEGER NOT NULL,
    run INTEGER NOT NULL,
    last_key BLOB NOT NULL,
    keys BLOB NOT NULL,
    PRIMARY KEY (game, run, last_key)
) STRICT;

ALTER TABLE log ADD COLUMN excused INTEGER;

-- On a decision: how many results it changed.
ALTER TABLE log ADD COLUMN restated INTEGER;

CREATE TABLE keys (
    created_at INTEGER NOT NULL,
    name TEXT PRIMARY KEY,
    settings TEXT NOT NULL,
    in_file INTEGER NOT NULL,
    expires_at INTEGER,
    revoked_at INTEGER
) STRICT;

ALTER TABLE log ADD COLUMN held_by INTEGER;
ALTER TABLE sign_ins ADD COLUMN person TEXT;

CREATE TABLE profile_clocks (
    game INTEGER PRIMARY KEY,
    changed INTEGER NOT NULL,
    wiped INTEGER NOT NULL
) STRICT;

CREATE TABLE profiles (
    game INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    name_hash BLOB PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX profiles_by_change ON profiles (game, changed);
