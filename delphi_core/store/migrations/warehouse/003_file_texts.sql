CREATE TABLE file_texts (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    file_sha256 VARCHAR,
    file_kind VARCHAR,
    encoding VARCHAR,
    sheet VARCHAR,
    parts_sha256 VARCHAR,
    unread JSON
);
