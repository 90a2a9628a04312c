-- Rows are only ever added. glossary.yaml says what each table and column means.

CREATE TABLE origin (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    journal_id TEXT NOT NULL
);

CREATE TABLE bindings (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    study TEXT NOT NULL,
    path TEXT NOT NULL
);

CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    run_id TEXT NOT NULL,
    study TEXT NOT NULL,
    scheduled INTEGER NOT NULL,
    flow_run_id TEXT,
    versions TEXT NOT NULL
);

CREATE TABLE texts (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    text TEXT NOT NULL
);

CREATE TABLE elicitations (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    elicitation_id TEXT NOT NULL,
    study TEXT NOT NULL,
    experiment TEXT NOT NULL,
    quantity TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    replicate INTEGER NOT NULL,
    inputs_hash TEXT NOT NULL,
    inputs TEXT NOT NULL,
    fresh_since TEXT,
    run_id TEXT NOT NULL
);

CREATE TABLE replies (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    elicitation_id TEXT NOT NULL,
    round INTEGER NOT NULL,
    seat TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    trial INTEGER NOT NULL,
    persona TEXT,
    model TEXT NOT NULL,
    served_model TEXT,
    request TEXT NOT NULL,
    text TEXT NOT NULL,
    status TEXT NOT NULL,
    problem TEXT,
    low REAL,
    estimate REAL,
    high REAL,
    rationale TEXT,
    evidence_ids TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cache_read_tokens INTEGER,
    cache_write_tokens INTEGER,
    cost_usd REAL,
    charged_usd REAL,
    seconds REAL NOT NULL,
    copied_from TEXT,
    run_id TEXT NOT NULL
);

CREATE TABLE lost_calls (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    elicitation_id TEXT NOT NULL,
    model TEXT NOT NULL,
    problem TEXT NOT NULL,
    charged_usd REAL,
    run_id TEXT NOT NULL
);

CREATE TABLE closings (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    elicitation_id TEXT NOT NULL,
    round INTEGER NOT NULL,
    seats TEXT NOT NULL,
    missing TEXT NOT NULL,
    people TEXT NOT NULL
);

CREATE TABLE failures (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    elicitation_id TEXT NOT NULL,
    cause TEXT NOT NULL,
    problem TEXT NOT NULL,
    run_id TEXT NOT NULL
);

CREATE TABLE results (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    result_id TEXT NOT NULL,
    study TEXT NOT NULL,
    experiment TEXT NOT NULL,
    replicate INTEGER NOT NULL,
    quantity TEXT NOT NULL,
    reason TEXT NOT NULL,
    basis TEXT NOT NULL,
    elicitation_id TEXT,
    fingerprint TEXT NOT NULL,
    question TEXT NOT NULL,
    unit TEXT NOT NULL,
    support TEXT NOT NULL,
    evidence TEXT NOT NULL,
    attributes TEXT NOT NULL,
    override TEXT,
    run_id TEXT NOT NULL,
    estimate REAL NOT NULL,
    ci_low REAL,
    ci_high REAL,
    p05 REAL NOT NULL,
    p50 REAL NOT NULL,
    p95 REAL NOT NULL,
    given TEXT,
    model TEXT,
    pool TEXT,
    n_experts INTEGER NOT NULL,
    models_estimate REAL,
    people_estimate REAL,
    members TEXT NOT NULL,
    missing TEXT NOT NULL,
    rounds TEXT NOT NULL,
    fits TEXT NOT NULL,
    diagnostics TEXT NOT NULL,
    warnings TEXT NOT NULL
);

CREATE TABLE marks (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    result_id TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT NOT NULL,
    run_id TEXT NOT NULL
);

CREATE TABLE analyses (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    analysis_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    study TEXT,
    model TEXT,
    verdict TEXT,
    inputs TEXT NOT NULL,
    document TEXT NOT NULL,
    flow_run_id TEXT
);

CREATE TABLE scores (
    seq INTEGER PRIMARY KEY,
    recorded_at TEXT NOT NULL,
    analysis_id TEXT NOT NULL,
    dataset TEXT NOT NULL,
    condition TEXT,
    method TEXT NOT NULL,
    metric TEXT NOT NULL,
    value REAL,
    low REAL,
    high REAL,
    n INTEGER
);

CREATE UNIQUE INDEX texts_by_hash ON texts (sha256);
CREATE UNIQUE INDEX elicitations_by_id ON elicitations (elicitation_id);
CREATE INDEX elicitations_by_inputs ON elicitations (study, experiment, quantity, inputs_hash);
CREATE UNIQUE INDEX replies_by_turn ON replies (elicitation_id, round, seat, attempt);
CREATE UNIQUE INDEX closings_by_round ON closings (elicitation_id, round);
CREATE INDEX failures_by_elicitation ON failures (elicitation_id);
CREATE INDEX results_by_quantity ON results (study, experiment, quantity);
CREATE INDEX marks_by_result ON marks (result_id);
