CREATE TABLE readings (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    reading_id TEXT NOT NULL,
    study TEXT NOT NULL,
    reader TEXT NOT NULL,
    questions TEXT NOT NULL,
    passages TEXT NOT NULL,
    run_id TEXT NOT NULL
);

CREATE TABLE selections (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    study TEXT NOT NULL,
    quantity TEXT NOT NULL,
    key TEXT NOT NULL,
    extents TEXT NOT NULL,
    chosen TEXT NOT NULL
);

CREATE UNIQUE INDEX readings_by_id ON readings (reading_id);
CREATE INDEX selections_by_quantity ON selections (study, quantity);

ALTER TABLE closings ADD COLUMN early_stop TEXT;
ALTER TABLE results ADD COLUMN early_stop TEXT;

ALTER TABLE replies ADD COLUMN quotations TEXT;
ALTER TABLE results ADD COLUMN panel TEXT;
