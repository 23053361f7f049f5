-- Secondary indexes never lead with `game`. On a young table the planner could otherwise take one
-- for a good way to find a single row, and keep that plan as the table grows. Hashes are keyed per
-- game, so they need no `game` beside them.

-- One row a game. Whoever commits holds it, which makes the log dense and in commit order.
CREATE TABLE games (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name TEXT COLLATE "C" NOT NULL UNIQUE,
    hash_key BYTEA NOT NULL,
    head_seq BIGINT NOT NULL DEFAULT 0,
    head_token BIGINT NOT NULL DEFAULT 0,
    head_time BIGINT NOT NULL,
    catalog_seq BIGINT NOT NULL DEFAULT 0,
    last_player BIGINT NOT NULL DEFAULT 0,
    last_case BIGINT NOT NULL DEFAULT 0,
    erased_seq BIGINT NOT NULL DEFAULT 0,
    wake_at BIGINT
);

-- `body` never changes. `personal` holds what an erasure wipes. The columns from `player` to
-- `id_hash` only serve look-ups, and some of them follow later decisions.
CREATE TABLE log (
    game BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    time BIGINT NOT NULL,
    player BIGINT,
    at BIGINT,
    device BIGINT,
    seat BIGINT,
    match_hash BIGINT,
    case_id BIGINT,
    state BIGINT,
    in_catalog BIGINT,
    action BIGINT,
    notice BIGINT,
    undone_by BIGINT,
    later_findings BYTEA,
    id_hash BYTEA,
    body BYTEA NOT NULL,
    personal BYTEA,
    PRIMARY KEY (game, seq)
);
CREATE UNIQUE INDEX log_by_id ON log (id_hash) WHERE id_hash IS NOT NULL;
CREATE INDEX log_by_player ON log (player, game, at, seq) WHERE player IS NOT NULL;
-- Most devices have one player, whose results are found through log_by_player.
CREATE INDEX log_by_device ON log (device, at, seq) WHERE seat > 0;
CREATE INDEX log_by_match ON log (match_hash, seq) WHERE match_hash IS NOT NULL;
CREATE INDEX log_by_case ON log (case_id, game, seq) WHERE case_id IS NOT NULL;
CREATE INDEX log_of_catalog ON log (in_catalog, game, seq) WHERE in_catalog IS NOT NULL;
-- `action` is the first entry of what a person did. `notice` marks an entry that webhooks announce.
CREATE INDEX log_by_action ON log (action, game, seq) WHERE action IS NOT NULL;
CREATE INDEX log_of_notices ON log (notice, game, seq) WHERE notice IS NOT NULL;

-- The log knows players by number only, so `name` is not derived from it. `state` is.
CREATE TABLE players (
    number BIGINT NOT NULL,
    game BIGINT NOT NULL,
    wake_at BIGINT,
    name TEXT COLLATE "C",
    state BYTEA NOT NULL,
    PRIMARY KEY (number, game)
);
CREATE UNIQUE INDEX players_by_name ON players (name, game);
CREATE INDEX players_by_wake_at ON players (wake_at) WHERE wake_at IS NOT NULL;

-- The players of each device, numbered in order of first sight.
CREATE TABLE seats (
    device BIGINT NOT NULL,
    seat BIGINT NOT NULL,
    player BIGINT NOT NULL,
    game BIGINT NOT NULL,
    cleared BIGINT NOT NULL,
    PRIMARY KEY (device, seat)
);
CREATE UNIQUE INDEX seats_by_player ON seats (player, game, device);

-- Room is left on each page, so that an update need not touch the index.
CREATE TABLE standings (
    game BIGINT NOT NULL,
    board BIGINT NOT NULL,
    player BIGINT NOT NULL,
    listed BIGINT NOT NULL,
    table_key TEXT COLLATE "C" NOT NULL,
    tally BYTEA,
    PRIMARY KEY (game, board, table_key, player)
) WITH (fillfactor = 70);
CREATE INDEX standings_by_player ON standings (player, game) WHERE table_key <> '';

-- A background job sets `priority` (lowest first), `stake` and `rated_at`. Claims are not in the log.
CREATE TABLE cases (
    id BIGINT NOT NULL,
    game BIGINT NOT NULL,
    player BIGINT NOT NULL,
    priority BIGINT NOT NULL,
    rated_at BIGINT NOT NULL,
    claimed_until BIGINT NOT NULL DEFAULT 0,
    claimed_by TEXT COLLATE "C",
    status TEXT COLLATE "C" NOT NULL,
    rules TEXT COLLATE "C" NOT NULL,
    stake BYTEA,
    body BYTEA NOT NULL,
    PRIMARY KEY (id, game)
);
CREATE INDEX cases_by_player ON cases (player, game, id);
CREATE INDEX cases_by_priority ON cases (status, game, priority, id);
CREATE INDEX cases_by_rated_at ON cases (status, game, rated_at);
CREATE INDEX cases_by_status ON cases (status, game, id);

-- The standings that each recent commit changed, for followers.
CREATE TABLE commits (
    game BIGINT NOT NULL,
    from_seq BIGINT NOT NULL,
    from_token BIGINT NOT NULL,
    to_seq BIGINT NOT NULL,
    to_token BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    changes BYTEA NOT NULL,
    PRIMARY KEY (game, from_seq)
);
-- These rows are soon deleted, so compressing them would only slow each commit.
ALTER TABLE commits ALTER COLUMN changes SET STORAGE EXTERNAL;

CREATE TABLE reports (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    game BIGINT NOT NULL,
    board BIGINT NOT NULL,
    layout BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX reports_by_board ON reports (board, game, id);

CREATE TABLE finding_counts (
    game BIGINT NOT NULL,
    day BIGINT NOT NULL,
    findings BIGINT NOT NULL,
    rule TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (game, day, rule)
);

-- How far each webhook has been told, and which gateway is telling it.
CREATE TABLE subscribers (
    game BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    holder BIGINT NOT NULL,
    held_until BIGINT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (game, name)
);

-- Who is signed in to the console: the hashes of a cookie and of a key's secret.
CREATE TABLE sign_ins (
    expires_at BIGINT NOT NULL,
    token_hash BYTEA PRIMARY KEY,
    key_hash BYTEA NOT NULL
);

CREATE TABLE segments (
    game BIGINT NOT NULL,
    board BIGINT NOT NULL,
    segment TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (game, board, segment)
);

-- Each period that has had a standing. `changed_seq` is its last change, and `revise_seq` the last that
-- calls for a new revision, which an erasure does not. The settlement was true at `checked_seq`.
CREATE TABLE periods (
    game BIGINT NOT NULL,
    board BIGINT NOT NULL,
    start BIGINT NOT NULL,
    changed_seq BIGINT NOT NULL DEFAULT 0,
    revise_seq BIGINT NOT NULL DEFAULT 0,
    changed_at BIGINT NOT NULL DEFAULT 0,
    checked_seq BIGINT NOT NULL DEFAULT 0,
    cleared_seq BIGINT NOT NULL DEFAULT 0,
    settlement BYTEA,
    PRIMARY KEY (game, board, start)
);
CREATE INDEX periods_in_sets ON periods (board, game, start) WHERE cleared_seq = 0;

-- A ranked copy of a period's tables: a settlement's revision, or a snapshot. It is written in pages
-- with `state` 0, and read only once that is 1. With 2 it is being deleted.
CREATE TABLE copies (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    game BIGINT NOT NULL,
    board BIGINT NOT NULL,
    is_snapshot BIGINT NOT NULL,
    state BIGINT NOT NULL DEFAULT 0,
    revision BIGINT NOT NULL DEFAULT 0,
    as_of_seq BIGINT NOT NULL DEFAULT 0,
    touched_at BIGINT NOT NULL,
    period TEXT COLLATE "C" NOT NULL,
    checksum TEXT COLLATE "C" NOT NULL DEFAULT ''
);
CREATE INDEX copies_by_period ON copies (board, game, period, id);
CREATE INDEX copies_unpublished ON copies (state, game) WHERE state <> 1;

CREATE TABLE copied_rows (
    game BIGINT NOT NULL,
    copy BIGINT NOT NULL,
    place BIGINT NOT NULL,
    rank BIGINT NOT NULL,
    player BIGINT NOT NULL,
    table_key TEXT COLLATE "C" NOT NULL,
    standing BYTEA NOT NULL,
    PRIMARY KEY (copy, table_key, place)
);
CREATE INDEX copied_rows_by_player ON copied_rows (player, copy, table_key);

-- When each scheduled job was last done, what it found, and which gateway is doing it now.
CREATE TABLE schedules (
    game BIGINT NOT NULL,
    done_at BIGINT NOT NULL,
    holder BIGINT NOT NULL DEFAULT 0,
    held_until BIGINT NOT NULL DEFAULT 0,
    job TEXT COLLATE "C" NOT NULL,
    outcome TEXT,
    PRIMARY KEY (game, job)
);
