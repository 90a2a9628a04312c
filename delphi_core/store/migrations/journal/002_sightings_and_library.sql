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

ALTER TABLE replies ADD COLUMN objection TEXT;
ALTER TABLE results ADD COLUMN objections TEXT NOT NULL DEFAULT '{}';
ALTER TABLE elicitations ADD COLUMN told_date TEXT;

CREATE TABLE relations (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    study TEXT NOT NULL,
    relations TEXT NOT NULL
);

CREATE TABLE moves (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    result_id TEXT NOT NULL,
    previous_id TEXT NOT NULL,
    beyond_noise INTEGER NOT NULL
);

-- The moves that are already stored are judged from their replies, by store/first_moves.py.
WITH draws AS (
    SELECT
        seq, recorded_at, study, quantity, result_id,
        CASE WHEN given IS NULL AND coalesce(json_extract(override, '$.status'), 'expired') = 'expired'
        THEN json_object(
            'estimate', estimate, 'models_estimate', models_estimate, 'unit', unit,
            'scale', json_extract(support, '$.scale'), 'pool', json_extract(basis, '$.pool'),
            'members', json(members),
            'first_answers', json((
                SELECT json_group_array(json_array(
                    seat, model, persona, estimate, coalesce(copied_from, elicitation_id)
                ))
                FROM replies
                WHERE elicitation_id = results.elicitation_id
                    AND round = 1 AND status = 'valid' AND seat <> 'mediator'
            ))
        ) END AS draw
    FROM results WHERE experiment = ''
)
INSERT INTO moves (recorded_at, result_id, previous_id, beyond_noise)
SELECT recorded_at, result_id, previous_id, verdict
FROM (
    SELECT
        seq, recorded_at, result_id, lag(result_id) OVER own AS previous_id,
        judge_first_move(lag(draw) OVER own, draw) AS verdict
    FROM draws WINDOW own AS (PARTITION BY study, quantity ORDER BY seq)
)
WHERE verdict IS NOT NULL
ORDER BY seq;
