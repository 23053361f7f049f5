CREATE TABLE receipts (result TEXT PRIMARY KEY, player TEXT, points INTEGER);
CREATE TABLE totals (player TEXT PRIMARY KEY, points BIGINT);
