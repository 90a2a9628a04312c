-- The journal's tables, row for row, then the views. glossary.yaml holds their comments.

CREATE TABLE schema_version (version INTEGER);

CREATE TABLE origin (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    journal_id VARCHAR
);

CREATE TABLE bindings (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    study VARCHAR,
    path VARCHAR
);

CREATE TABLE runs (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    run_id VARCHAR,
    study VARCHAR,
    scheduled BOOLEAN,
    flow_run_id VARCHAR,
    versions JSON
);

CREATE TABLE texts (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    sha256 VARCHAR,
    text VARCHAR
);

CREATE TABLE elicitations (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    elicitation_id VARCHAR,
    study VARCHAR,
    experiment VARCHAR,
    quantity VARCHAR,
    fingerprint VARCHAR,
    replicate INTEGER,
    inputs_hash VARCHAR,
    inputs JSON,
    fresh_since TIMESTAMPTZ,
    run_id VARCHAR
);

CREATE TABLE replies (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    elicitation_id VARCHAR,
    round INTEGER,
    seat VARCHAR,
    attempt INTEGER,
    trial INTEGER,
    persona VARCHAR,
    model VARCHAR,
    served_model VARCHAR,
    request JSON,
    text VARCHAR,
    status VARCHAR,
    problem VARCHAR,
    low DOUBLE,
    estimate DOUBLE,
    high DOUBLE,
    rationale VARCHAR,
    evidence_ids JSON,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cache_read_tokens BIGINT,
    cache_write_tokens BIGINT,
    cost_usd DOUBLE,
    charged_usd DOUBLE,
    seconds DOUBLE,
    copied_from VARCHAR,
    run_id VARCHAR
);

CREATE TABLE lost_calls (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    elicitation_id VARCHAR,
    model VARCHAR,
    problem VARCHAR,
    charged_usd DOUBLE,
    run_id VARCHAR
);

CREATE TABLE closings (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    elicitation_id VARCHAR,
    round INTEGER,
    seats JSON,
    missing JSON,
    people JSON
);

CREATE TABLE failures (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    elicitation_id VARCHAR,
    cause VARCHAR,
    problem VARCHAR,
    run_id VARCHAR
);

CREATE TABLE results (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    result_id VARCHAR,
    study VARCHAR,
    experiment VARCHAR,
    replicate INTEGER,
    quantity VARCHAR,
    reason VARCHAR,
    basis JSON,
    elicitation_id VARCHAR,
    fingerprint VARCHAR,
    question VARCHAR,
    unit VARCHAR,
    support JSON,
    evidence JSON,
    attributes JSON,
    override JSON,
    run_id VARCHAR,
    estimate DOUBLE,
    ci_low DOUBLE,
    ci_high DOUBLE,
    p05 DOUBLE,
    p50 DOUBLE,
    p95 DOUBLE,
    given JSON,
    model VARCHAR,
    pool VARCHAR,
    n_experts INTEGER,
    models_estimate DOUBLE,
    people_estimate DOUBLE,
    members JSON,
    missing JSON,
    rounds JSON,
    fits JSON,
    diagnostics JSON,
    warnings JSON
);

CREATE TABLE marks (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    result_id VARCHAR,
    status VARCHAR,
    reason VARCHAR,
    run_id VARCHAR
);

CREATE TABLE analyses (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    analysis_id VARCHAR,
    kind VARCHAR,
    study VARCHAR,
    model VARCHAR,
    verdict VARCHAR,
    inputs JSON,
    document JSON,
    flow_run_id VARCHAR
);

CREATE TABLE scores (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    analysis_id VARCHAR,
    dataset VARCHAR,
    condition VARCHAR,
    method VARCHAR,
    metric VARCHAR,
    value DOUBLE,
    low DOUBLE,
    high DOUBLE,
    n INTEGER
);

CREATE VIEW estimates AS
WITH last_marks AS (
    SELECT result_id, status AS mark, reason AS mark_reason, recorded_at AS marked_at
    FROM marks
    QUALIFY row_number() OVER (PARTITION BY result_id ORDER BY seq DESC) = 1
), history AS (
    SELECT
        *,
        lead(recorded_at) OVER (PARTITION BY study, quantity ORDER BY seq) AS replaced_at,
        coalesce((override ->> 'status') <> 'expired', false) AS overridden,
        (override ->> 'expires')::DATE AS override_expires,
        -- An override can run out between two runs.
        overridden AND replaced_at IS NULL AND mark IS DISTINCT FROM 'removed'
            AND override_expires < (now() AT TIME ZONE 'UTC')::DATE AS lapsed
    FROM results LEFT JOIN last_marks USING (result_id)
    WHERE experiment = ''
)
SELECT
    study,
    quantity,
    CASE WHEN overridden THEN (override ->> 'estimate')::DOUBLE ELSE h.estimate END AS estimate,
    CASE WHEN NOT overridden THEN h.ci_low END AS ci_low,
    CASE WHEN NOT overridden THEN h.ci_high END AS ci_high,
    CASE WHEN overridden THEN (override ->> 'low')::DOUBLE ELSE h.p05 END AS p05,
    CASE WHEN overridden THEN (override ->> 'estimate')::DOUBLE ELSE h.p50 END AS p50,
    CASE WHEN overridden THEN (override ->> 'high')::DOUBLE ELSE h.p95 END AS p95,
    unit,
    n_experts,
    CASE
        WHEN mark = 'removed' THEN 'removed'
        WHEN replaced_at IS NOT NULL THEN 'superseded'
        WHEN mark = 'outdated' OR lapsed THEN 'outdated'
        ELSE 'current'
    END AS status,
    CASE
        WHEN replaced_at IS NULL AND mark = 'outdated' THEN mark_reason
        WHEN lapsed THEN 'the override expired'
        ELSE h.reason
    END AS reason,
    recorded_at AS valid_from,
    CASE WHEN mark = 'removed' THEN marked_at ELSE replaced_at END AS valid_to,
    CASE WHEN overridden THEN 'override' WHEN given IS NULL THEN 'panel' ELSE 'given' END AS source,
    model,
    pool,
    question,
    h.attributes::MAP(VARCHAR, VARCHAR) AS attributes,
    CASE WHEN given IS NULL THEN h.estimate END AS panel_estimate,
    models_estimate,
    people_estimate,
    given ->> 'source' AS given_source,
    (override ->> 'estimate')::DOUBLE AS override_estimate,
    override ->> 'by' AS override_by,
    override ->> 'reason' AS override_reason,
    override_expires,
    CASE WHEN lapsed THEN 'expired' ELSE override ->> 'status' END AS override_status,
    (diagnostics ->> 'collapsed')::BOOLEAN AS collapsed,
    (diagnostics ->> '$.convergence.spread_ratio')::DOUBLE AS spread_ratio,
    (diagnostics ->> '$.variance_shares.model')::DOUBLE AS model_variance_share,
    (diagnostics ->> '$.variance_shares.persona')::DOUBLE AS persona_variance_share,
    h.warnings::VARCHAR[] AS warnings,
    result_id,
    elicitation_id,
    fingerprint,
    run_id
FROM history AS h;

CREATE VIEW latest_estimates AS
SELECT * FROM estimates WHERE valid_to IS NULL;

CREATE VIEW judgements AS
WITH answers AS (
    SELECT
        elicitation_id, seat AS expert, 'model' AS kind, persona, round, model, low, estimate, high,
        rationale, evidence_ids::VARCHAR[] AS evidence_ids
    FROM replies
    WHERE status = 'valid' AND seat <> 'mediator'
    UNION ALL
    SELECT
        elicitation_id, person ->> 'expert', 'person', NULL, round, NULL, (person ->> 'low')::DOUBLE,
        (person ->> 'estimate')::DOUBLE, (person ->> 'high')::DOUBLE, person ->> 'rationale', NULL
    FROM (SELECT elicitation_id, round, unnest(people::JSON[]) AS person FROM closings)
)
SELECT study, experiment, quantity, replicate, answers.*
FROM answers JOIN elicitations USING (elicitation_id);

CREATE VIEW calls AS
SELECT
    study, experiment, quantity, elicitation_id, round,
    CASE WHEN seat = 'mediator' THEN 'mediator' ELSE 'expert' END AS role,
    nullif(seat, 'mediator') AS expert,
    attempt, model, served_model, status, problem, input_tokens, output_tokens, cache_read_tokens,
    cache_write_tokens, cost_usd, seconds, replies.recorded_at AS received_at, replies.run_id
FROM replies JOIN elicitations USING (elicitation_id)
WHERE copied_from IS NULL;

CREATE VIEW evidence_used AS
SELECT study, quantity, result_id, item.key AS evidence_id, sha256, text
FROM (
    SELECT study, quantity, result_id, unnest(map_entries(evidence::MAP(VARCHAR, VARCHAR))) AS item
    FROM results WHERE experiment = ''
) JOIN texts ON sha256 = item.value;

CREATE VIEW distributions AS
SELECT
    study, quantity, result_id, fit ->> 'expert' AS expert, fit ->> 'family' AS family,
    (fit -> 'parameters')::MAP(VARCHAR, DOUBLE) AS parameters, (fit ->> 'misfit')::DOUBLE AS misfit,
    (fit ->> 'poor')::BOOLEAN AS poor, (fit ->> 'best')::BOOLEAN AS best
FROM (
    SELECT study, quantity, result_id, unnest(fits::JSON[]) AS fit FROM results WHERE experiment = ''
);

CREATE VIEW evaluation_scores AS
SELECT
    analysis_id, analyses.recorded_at, kind AS evaluation, model, verdict AS overall_verdict,
    dataset, condition, method, metric, value, low, high, n
FROM scores JOIN analyses USING (analysis_id);

CREATE VIEW risk_outputs AS
SELECT
    analysis_id, recorded_at, study, output ->> 'name' AS name, (output ->> 'mean')::DOUBLE AS mean,
    (output ->> 'p05')::DOUBLE AS p05, (output ->> 'p50')::DOUBLE AS p50,
    (output ->> 'p95')::DOUBLE AS p95, (output ->> 'mc_error')::DOUBLE AS mc_error,
    output ->> 'label' AS label, inputs
FROM (
    SELECT *, unnest((document -> 'outputs')::JSON[]) AS output FROM analyses WHERE kind = 'risk'
);

CREATE VIEW stress_effects AS
SELECT
    analysis_id, recorded_at, study, effect ->> 'quantity' AS quantity, effect ->> 'change' AS change,
    (effect ->> 'shift')::DOUBLE AS shift, (effect ->> 'noise')::DOUBLE AS noise,
    (effect ->> 'load_bearing')::BOOLEAN AS load_bearing, effect ->> 'verdict' AS verdict,
    (effect ->> 'wrong_direction')::BOOLEAN AS wrong_direction,
    (effect ->> 'p_value')::DOUBLE AS p_value, (effect ->> 'detectable')::DOUBLE AS detectable
FROM (
    SELECT *, unnest((document -> 'effects')::JSON[]) AS effect FROM analyses WHERE kind = 'stress'
);
