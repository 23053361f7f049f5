-- The same tables as in ../postgres, where each is explained.

CREATE TABLE games (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    hash_key BLOB NOT NULL,
    head_seq INTEGER NOT NULL DEFAULT 0,
    head_token INTEGER NOT NULL DEFAULT 0,
    head_time INTEGER NOT NULL,
    catalog_seq INTEGER NOT NULL DEFAULT 0,
    last_player INTEGER NOT NULL DEFAULT 0,
    last_case INTEGER NOT NULL DEFAULT 0,
    erased_seq INTEGER NOT NULL DEFAULT 0,
    wake_at INTEGER
) STRICT;

CREATE TABLE log (
    game INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    time INTEGER NOT NULL,
    player INTEGER,
    at INTEGER,
    device INTEGER,
    seat INTEGER,
    match_hash INTEGER,
    case_id INTEGER,
    state INTEGER,
    in_catalog INTEGER,
    action INTEGER,
    notice INTEGER,
    undone_by INTEGER,
    later_findings BLOB,
    id_hash BLOB,
    body BLOB NOT NULL,
    personal BLOB,
    PRIMARY KEY (game, seq)
) STRICT;
CREATE UNIQUE INDEX log_by_id ON log (id_hash) WHERE id_hash IS NOT NULL;
CREATE INDEX log_by_player ON log (player, game, at, seq) WHERE player IS NOT NULL;
CREATE INDEX log_by_device ON log (device, at, seq) WHERE seat > 0;
CREATE INDEX log_by_match ON log (match_hash, seq) WHERE match_hash IS NOT NULL;
CREATE INDEX log_by_case ON log (case_id, game, seq) WHERE case_id IS NOT NULL;
CREATE INDEX log_of_catalog ON log (in_catalog, game, seq) WHERE in_catalog IS NOT NULL;
CREATE INDEX log_by_action ON log (action, game, seq) WHERE action IS NOT NULL;
CREATE INDEX log_of_notices ON log (notice, game, seq) WHERE notice IS NOT NULL;

CREATE TABLE players (
    number INTEGER NOT NULL,
    game INTEGER NOT NULL,
    wake_at INTEGER,
    name TEXT,
    state BLOB NOT NULL,
    PRIMARY KEY (number, game)
) STRICT;
CREATE UNIQUE INDEX players_by_name ON players (name, game);
CREATE INDEX players_by_wake_at ON players (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE seats (
    device INTEGER NOT NULL,
    seat INTEGER NOT NULL,
    player INTEGER NOT NULL,
    game INTEGER NOT NULL,
    cleared INTEGER NOT NULL,
    PRIMARY KEY (device, seat)
) STRICT;
CREATE UNIQUE INDEX seats_by_player ON seats (player, game, device);

CREATE TABLE standings (
    game INTEGER NOT NULL,
    board INTEGER NOT NULL,
    player INTEGER NOT NULL,
    listed INTEGER NOT NULL,
    table_key TEXT NOT NULL,
    tally BLOB,
    PRIMARY KEY (game, board, table_key, player)
) STRICT, WITHOUT ROWID;
CREATE INDEX standings_by_player ON standings (player, game) WHERE table_key <> '';

CREATE TABLE cases (
    id INTEGER NOT NULL,
    game INTEGER NOT NULL,
    player INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    rated_at INTEGER NOT NULL,
    claimed_until INTEGER NOT NULL DEFAULT 0,
    claimed_by TEXT,
    status TEXT NOT NULL,
    rules TEXT NOT NULL,
    stake BLOB,
    body BLOB NOT NULL,
    PRIMARY KEY (id, game)
) STRICT;
CREATE INDEX cases_by_player ON cases (player, game, id);
CREATE INDEX cases_by_priority ON cases (status, game, priority, id);
CREATE INDEX cases_by_rated_at ON cases (status, game, rated_at);
CREATE INDEX cases_by_status ON cases (status, game, id);

CREATE TABLE commits (
    game INTEGER NOT NULL,
    from_seq INTEGER NOT NULL,
    from_token INTEGER NOT NULL,
    to_seq INTEGER NOT NULL,
    to_token INTEGER NOT NULL,
    recorded_at INTEGER NOT NULL,
    changes BLOB NOT NULL,
    PRIMARY KEY (game, from_seq)
) STRICT;

CREATE TABLE reports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    game INTEGER NOT NULL,
    board INTEGER NOT NULL,
    layout INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX reports_by_board ON reports (board, game, id);

CREATE TABLE finding_counts (
    game INTEGER NOT NULL,
    day INTEGER NOT NULL,
    findings INTEGER NOT NULL,
    rule TEXT NOT NULL,
    PRIMARY KEY (game, day, rule)
) STRICT;

CREATE TABLE subscribers (
    game INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    holder INTEGER NOT NULL,
    held_until INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (game, name)
) STRICT;

CREATE TABLE sign_ins (
    expires_at INTEGER NOT NULL,
    token_hash BLOB PRIMARY KEY,
    key_hash BLOB NOT NULL
) STRICT;

CREATE TABLE segments (
    game INTEGER NOT NULL,
    board INTEGER NOT NULL,
    segment TEXT NOT NULL,
    PRIMARY KEY (game, board, segment)
) STRICT;

CREATE TABLE periods (
    game INTEGER NOT NULL,
    board INTEGER NOT NULL,
    start INTEGER NOT NULL,
    changed_seq INTEGER NOT NULL DEFAULT 0,
    revise_seq INTEGER NOT NULL DEFAULT 0,
    changed_at INTEGER NOT NULL DEFAULT 0,
    checked_seq INTEGER NOT NULL DEFAULT 0,
    cleared_seq INTEGER NOT NULL DEFAULT 0,
    settlement BLOB,
    PRIMARY KEY (game, board, start)
) STRICT;
CREATE INDEX periods_in_sets ON periods (board, game, start) WHERE cleared_seq = 0;

CREATE TABLE copies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    game INTEGER NOT NULL,
    board INTEGER NOT NULL,
    is_snapshot INTEGER NOT NULL,
    state INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0,
    as_of_seq INTEGER NOT NULL DEFAULT 0,
    touched_at INTEGER NOT NULL,
    period TEXT NOT NULL,
    checksum TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX copies_by_period ON copies (board, game, period, id);
CREATE INDEX copies_unpublished ON copies (state, game) WHERE state <> 1;

CREATE TABLE copied_rows (
    game INTEGER NOT NULL,
    copy INTEGER NOT NULL,
    place INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    player INTEGER NOT NULL,
    table_key TEXT NOT NULL,
    standing BLOB NOT NULL,
    PRIMARY KEY (copy, table_key, place)
) STRICT;
CREATE INDEX copied_rows_by_player ON copied_rows (player, copy, table_key);

-- When each scheduled job was last done, what it found, and which gateway is doing it now.
CREATE TABLE schedules (
    game INTEGER NOT NULL,
    done_at INTEGER NOT NULL,
    holder INTEGER NOT NULL DEFAULT 0,
    held_until INTEGER NOT NULL DEFAULT 0,
    job TEXT NOT NULL,
    outcome TEXT,
    PRIMARY KEY (game, job)
) STRICT;
