CREATE TABLE threads (
    key        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    archived   INTEGER NOT NULL,
    source     TEXT NOT NULL,
    cwd        TEXT NOT NULL,
    provider   TEXT NOT NULL,
    originator TEXT,
    name       TEXT,
    preview    TEXT NOT NULL,
    epoch      INTEGER NOT NULL DEFAULT 0,
    owner      TEXT,
    -- The whole ThreadInfo as JSON. Appends change only the updated_at and preview columns, so those win.
    info       TEXT NOT NULL
) STRICT;
CREATE INDEX threads_by_creation ON threads (archived, source, created_at, id);
CREATE INDEX threads_by_update ON threads (archived, source, updated_at, id);
CREATE INDEX folder_threads_by_creation ON threads (cwd, archived, source, created_at, id);
CREATE INDEX folder_threads_by_update ON threads (cwd, archived, source, updated_at, id);

-- A thread's log is a chain of spans. Each is the start of a segment, which forks share; the last is the
-- thread's own and has no end.
CREATE TABLE spans (
    thread    INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    end_seq   INTEGER NOT NULL,
    segment   INTEGER NOT NULL,
    PRIMARY KEY (thread, first_seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX spans_by_segment ON spans (segment, end_seq);

CREATE TABLE records (
    key       INTEGER PRIMARY KEY,
    segment   INTEGER NOT NULL,
    seq       INTEGER NOT NULL,
    kind      INTEGER NOT NULL,
    has_blobs INTEGER NOT NULL,
    body      TEXT NOT NULL
) STRICT;
CREATE INDEX records_in_order ON records (segment, seq, kind);

-- Long strings are cut out of their records and kept once each.
CREATE TABLE blobs (
    key  INTEGER PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    text TEXT NOT NULL
) STRICT;
CREATE TABLE blob_uses (
    record  INTEGER NOT NULL,
    pointer TEXT NOT NULL,
    blob    INTEGER NOT NULL,
    PRIMARY KEY (record, pointer)
) STRICT, WITHOUT ROWID;
CREATE INDEX blob_uses_by_blob ON blob_uses (blob);

CREATE TRIGGER forget_blob_uses AFTER DELETE ON records WHEN old.has_blobs BEGIN
    DELETE FROM blob_uses WHERE record = old.key;
END;
CREATE TRIGGER forget_unused_blobs AFTER DELETE ON blob_uses BEGIN
    DELETE FROM blobs WHERE key = old.blob AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE blob = old.blob);
END;
