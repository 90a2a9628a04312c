ALTER TABLE results ADD COLUMN method INTEGER DEFAULT 1;
ALTER TABLE results ADD COLUMN warning_kinds JSON;
ALTER TABLE replies ADD COLUMN ending VARCHAR;
ALTER TABLE replies ADD COLUMN rules INTEGER DEFAULT 1;

CREATE TABLE renames (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    study VARCHAR,
    experiment VARCHAR,
    quantity VARCHAR,
    former_id VARCHAR
);

CREATE TABLE sightings (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    study VARCHAR,
    quantity VARCHAR,
    kind VARCHAR,
    said JSON,
    question VARCHAR,
    unit VARCHAR,
    evidence JSON,
    context VARCHAR
);

-- With the variable delphi_as_of set to a time, these two show what they would have shown then.
CREATE OR REPLACE VIEW estimates AS
WITH last_marks AS (
    SELECT result_id, status AS mark, reason AS mark_reason, recorded_at AS marked_at
    FROM marks
    WHERE recorded_at <= coalesce(getvariable('delphi_as_of')::TIMESTAMPTZ, 'infinity')
    QUALIFY row_number() OVER (PARTITION BY result_id ORDER BY seq DESC) = 1
), history AS (
    SELECT
        *,
        lead(recorded_at) OVER (PARTITION BY study, quantity ORDER BY seq) AS replaced_at,
        coalesce((override ->> 'status') IN ('holds', 'evidence_changed'), false) AS overridden,
        (override ->> 'expires')::DATE AS override_expires,
        -- An override can run out between two runs.
        overridden AND replaced_at IS NULL AND mark IS DISTINCT FROM 'removed'
            AND override_expires < timezone(
                'UTC', least(getvariable('delphi_as_of')::TIMESTAMPTZ, now())
            )::DATE AS lapsed
    FROM results LEFT JOIN last_marks USING (result_id)
    WHERE experiment = ''
        AND recorded_at <= coalesce(getvariable('delphi_as_of')::TIMESTAMPTZ, 'infinity')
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

CREATE OR REPLACE VIEW latest_estimates AS
SELECT * FROM estimates WHERE valid_to IS NULL;
