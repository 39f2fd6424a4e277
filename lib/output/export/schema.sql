-- The schema of the SQLite export. docs/export.md describes the columns.
-- sqlite.cc inserts values by position, so the order of the columns matters.
PRAGMA user_version = 1;
CREATE TABLE job (start_unix_ns INTEGER, clock TEXT);
CREATE TABLE warnings (text TEXT NOT NULL);
CREATE TABLE processes (
  process INTEGER PRIMARY KEY, rank INTEGER, pid INTEGER, host TEXT, program TEXT,
  start_ns INTEGER NOT NULL, finished INTEGER NOT NULL);
CREATE TABLE threads (process INTEGER NOT NULL REFERENCES processes, tid INTEGER NOT NULL, name TEXT);
CREATE TABLE devices (
  process INTEGER NOT NULL REFERENCES processes, device INTEGER NOT NULL, name TEXT, uuid TEXT,
  memory_bytes INTEGER);
CREATE TABLE names (name_id INTEGER PRIMARY KEY, domain TEXT NOT NULL, name TEXT NOT NULL);
CREATE TABLE events (
  id INTEGER PRIMARY KEY, process INTEGER NOT NULL REFERENCES processes, kind TEXT NOT NULL,
  name_id INTEGER NOT NULL REFERENCES names, start_ns INTEGER NOT NULL, duration_ns INTEGER,
  last_seen_ns INTEGER, tid INTEGER, parent INTEGER, device INTEGER, stream INTEGER,
  correlation INTEGER, value, bytes INTEGER, grid TEXT, block TEXT, registers INTEGER);
-- The messages and collectives of the calls of MPI, NCCL and torch.distributed in `events`.
CREATE TABLE exchanges (
  event INTEGER NOT NULL REFERENCES events, kind TEXT NOT NULL, peer INTEGER, tag INTEGER,
  communicator INTEGER, sequence INTEGER, bytes INTEGER);
-- The named arguments of scopes, ranges and marks. A list has a row for each element.
CREATE TABLE arguments (event INTEGER NOT NULL REFERENCES events, key TEXT NOT NULL, value);
CREATE TABLE sources (name_id INTEGER NOT NULL REFERENCES names, file TEXT NOT NULL, line INTEGER NOT NULL);
CREATE TABLE metadata (
  process INTEGER NOT NULL REFERENCES processes, kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL);

-- `named` is `events` with names and ranks. Each later view selects from it by kind.
CREATE VIEW named AS
  SELECT * FROM events JOIN names USING (name_id) JOIN (SELECT process, rank FROM processes) USING (process);
CREATE VIEW scopes AS
  SELECT id, process, rank, tid, parent, domain, name, start_ns, duration_ns, last_seen_ns, value, bytes
  FROM named WHERE kind IN ('scope', 'range');
CREATE VIEW calls AS
  SELECT id, process, rank, tid, name, start_ns, duration_ns, correlation
  FROM named WHERE kind = 'call';
CREATE VIEW kernels AS
  SELECT id, process, rank, device, stream, name, start_ns, duration_ns, correlation, grid, block,
         registers, bytes AS shared_bytes
  FROM named WHERE kind = 'kernel';
CREATE VIEW copies AS
  SELECT id, process, rank, device, stream, name, start_ns, duration_ns, correlation, bytes
  FROM named WHERE kind = 'copy';
CREATE VIEW counters AS
  SELECT id, process, rank, name, start_ns, value FROM named WHERE kind = 'counter';
