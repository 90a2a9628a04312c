CREATE TABLE file_texts (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    file_sha256 TEXT NOT NULL,
    file_kind TEXT NOT NULL,
    encoding TEXT NOT NULL,
    sheet TEXT NOT NULL,
    parts_sha256 TEXT NOT NULL,
    unread TEXT NOT NULL
);

CREATE INDEX file_texts_by_hash ON file_texts (file_sha256);
