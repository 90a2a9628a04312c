ALTER TABLE results ADD COLUMN method INTEGER NOT NULL DEFAULT 1;
ALTER TABLE results ADD COLUMN warning_kinds TEXT;
ALTER TABLE replies ADD COLUMN ending TEXT;
ALTER TABLE replies ADD COLUMN rules INTEGER NOT NULL DEFAULT 1;

CREATE TABLE renames (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    study TEXT NOT NULL,
    experiment TEXT NOT NULL,
    quantity TEXT NOT NULL,
    former_id TEXT NOT NULL
);

CREATE TABLE sightings (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    study TEXT NOT NULL,
    quantity TEXT NOT NULL,
    kind TEXT NOT NULL,
    said TEXT NOT NULL,
    question TEXT NOT NULL,
    unit TEXT NOT NULL,
    evidence TEXT,
    context TEXT
);

CREATE INDEX sightings_by_quantity ON sightings (study, quantity);

-- What is already stored was first seen where it was first used. Beside min(), SQLite takes the
-- other columns from the row that has the minimum.
WITH uses AS (
    SELECT
        closings.recorded_at, study, quantity, 'person' AS kind,
        json_remove(value, '$.low', '$.estimate', '$.high') AS said, inputs, closings.seq AS place
    FROM closings JOIN elicitations USING (elicitation_id), json_each(people)
    WHERE experiment = ''
    UNION ALL
    SELECT recorded_at, study, quantity, 'prior', value, inputs, seq
    FROM elicitations, json_each(inputs, '$.prior')
    WHERE experiment = ''
    UNION ALL
    SELECT
        recorded_at, study, quantity, 'override',
        json_object('signature', json_extract(override, '$.signature')),
        json_object('question', question, 'unit', unit, 'evidence', json(evidence)), seq
    FROM results
    WHERE override IS NOT NULL
)
INSERT INTO sightings (recorded_at, study, quantity, kind, said, question, unit, evidence, context)
SELECT
    recorded_at, study, quantity, kind, said, json_extract(inputs, '$.question'),
    json_extract(inputs, '$.unit'), json_extract(inputs, '$.evidence'),
    json_extract(inputs, '$.context')
FROM (SELECT *, min(place) AS first FROM uses GROUP BY study, quantity, kind, said)
ORDER BY kind, first, said;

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

CREATE TABLE approvals (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    study TEXT NOT NULL,
    quantity TEXT NOT NULL,
    result_id TEXT NOT NULL,
    approved_by TEXT NOT NULL,
    note TEXT
);
