-- The raw bytes of files and the targets of links, by their BLAKE3.
CREATE TABLE blobs (digest BLOB PRIMARY KEY, bytes BLOB NOT NULL);

-- Blobs that a running turn may need although nothing below names them.
CREATE TABLE recent (digest BLOB PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE workspaces (id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL UNIQUE, used_at INTEGER NOT NULL);

-- What each file held when it was last read, so that one with the same stamp is not read again.
CREATE TABLE files (
    workspace INTEGER NOT NULL,
    path BLOB NOT NULL,
    stamp BLOB NOT NULL,
    digest BLOB NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;

-- What one turn changed, or with no turn, one undo.
CREATE TABLE sets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread TEXT NOT NULL,
    turn TEXT,
    root BLOB NOT NULL,
    at_ms INTEGER NOT NULL,
    used_at INTEGER NOT NULL DEFAULT (unixepoch()),
    -- Why it may lack changes that commands made.
    gap TEXT,
    undone_by INTEGER
);
CREATE INDEX sets_by_thread ON sets (thread);

-- In the order that they were seen. A path can be here more than once.
CREATE TABLE changes (
    change_set INTEGER NOT NULL,
    position INTEGER NOT NULL,
    path BLOB NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    PRIMARY KEY (change_set, position)
) WITHOUT ROWID;

CREATE TABLE upkeep (collected_at INTEGER NOT NULL);
INSERT INTO upkeep VALUES (unixepoch());
