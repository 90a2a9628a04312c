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

CREATE TABLE readings (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    reading_id VARCHAR,
    study VARCHAR,
    reader VARCHAR,
    questions JSON,
    passages JSON,
    run_id VARCHAR
);

CREATE TABLE selections (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    study VARCHAR,
    quantity VARCHAR,
    key VARCHAR,
    extents JSON,
    chosen JSON
);

CREATE TABLE approvals (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    study VARCHAR,
    quantity VARCHAR,
    result_id VARCHAR,
    approved_by VARCHAR,
    note VARCHAR
);

CREATE OR REPLACE VIEW calls AS
SELECT
    study, experiment, quantity, elicitation_id,
    CASE WHEN seat <> 'reader' THEN round END AS round,
    CASE WHEN seat IN ('mediator', 'reader') THEN seat ELSE 'expert' END AS role,
    CASE WHEN seat NOT IN ('mediator', 'reader') THEN seat END AS expert,
    attempt, model, served_model, status, problem, input_tokens, output_tokens, cache_read_tokens,
    cache_write_tokens, cost_usd, seconds, replies.recorded_at AS received_at, replies.run_id
FROM replies JOIN (
    SELECT elicitation_id, study, experiment, quantity FROM elicitations
    UNION ALL
    SELECT reading_id, study, '', NULL FROM readings
) USING (elicitation_id)
WHERE copied_from IS NULL;

ALTER TABLE closings ADD COLUMN early_stop JSON;
ALTER TABLE results ADD COLUMN early_stop JSON;
ALTER TABLE results ADD COLUMN panel VARCHAR;

ALTER TABLE replies ADD COLUMN objection VARCHAR;
ALTER TABLE results ADD COLUMN objections JSON DEFAULT '{}';
ALTER TABLE elicitations ADD COLUMN told_date VARCHAR;

CREATE TABLE relations (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    study VARCHAR,
    relations JSON
);

CREATE TABLE moves (
    seq BIGINT,
    recorded_at TIMESTAMPTZ,
    result_id VARCHAR,
    previous_id VARCHAR,
    beyond_noise BOOLEAN
);

-- With the variable delphi_as_of set to a time, these two show what they would have shown then.
CREATE OR REPLACE VIEW estimates AS
WITH last_marks AS (
    SELECT result_id, status AS mark, reason AS mark_reason, recorded_at AS marked_at
    FROM marks
    WHERE recorded_at <= coalesce(getvariable('delphi_as_of')::TIMESTAMPTZ, 'infinity')
    QUALIFY row_number() OVER (PARTITION BY result_id ORDER BY seq DESC) = 1
), last_approvals AS (
    SELECT result_id AS approved_id, approved_by AS approver, recorded_at AS signed_at, note
    FROM approvals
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
    LEFT JOIN (SELECT result_id, beyond_noise FROM moves) USING (result_id)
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
    run_id,
    list_sort(
        [member ->> 'expert' FOR member IN members::JSON[] IF (member ->> 'kind') = 'model']
        || json_keys(missing)
    ) AS asked,
    coalesce((early_stop -> 'not_needed')::VARCHAR[], []) AS not_needed,
    early_stop ->> 'reason' AS stop_reason,
    panel,
    approver AS approved_by,
    signed_at AS approved_at,
    note AS approval_note,
    beyond_noise
FROM history AS h
-- An approval does not hold while its result is outdated.
LEFT JOIN last_approvals ON approved_id = h.result_id
    AND NOT (lapsed OR (replaced_at IS NULL AND mark IS NOT DISTINCT FROM 'outdated'));

CREATE OR REPLACE VIEW latest_estimates AS
SELECT * FROM estimates WHERE valid_to IS NULL;

ALTER TABLE replies ADD COLUMN quotations JSON;

CREATE VIEW quotations AS
WITH places AS (
    SELECT
        study, quantity, passage ->> 'sha256' AS sha256, passage ->> 'file' AS file,
        (passage -> '$.page_map.starts')::INTEGER[] AS starts,
        (passage -> '$.page_map.pages')::INTEGER[] AS pages
    FROM (SELECT seq, study, quantity, unnest(chosen::JSON[]) AS passage FROM selections)
    QUALIFY row_number() OVER (PARTITION BY study, quantity, sha256 ORDER BY seq DESC) = 1
), quoted AS (
    SELECT
        study, experiment, quantity, elicitation_id, seat AS expert, round, model,
        unnest(
            from_json(replies.quotations, '[{
                "cited_id": "VARCHAR", "text": "VARCHAR", "evidence_id": "VARCHAR",
                "sha256": "VARCHAR", "start": "INTEGER", "end": "INTEGER", "page": "INTEGER",
                "file": "VARCHAR"
            }]'),
            recursive := true
        )
    FROM replies JOIN elicitations USING (elicitation_id)
)
SELECT
    study, experiment, quantity, elicitation_id, expert, round, model,
    coalesce(evidence_id, cited_id) AS evidence_id, quoted.file, page, text,
    sha256 IS NOT NULL AS found, cited_id, sha256, start AS start_offset, "end" AS end_offset,
    coalesce(places.file, quoted.file) AS latest_file,
    coalesce(pages[len(list_filter(starts, lambda one: one <= start))], page) AS latest_page
FROM quoted LEFT JOIN places USING (study, quantity, sha256);

CREATE OR REPLACE VIEW evidence_used AS
WITH places AS (
    SELECT
        study, quantity, passage ->> 'sha256' AS sha256, passage ->> 'file' AS file,
        nullif(passage ->> 'place', '') AS place,
        (passage -> '$.page_map.pages')::INTEGER[] AS pages
    FROM (SELECT seq, study, quantity, unnest(chosen::JSON[]) AS passage FROM selections)
    QUALIFY row_number() OVER (PARTITION BY study, quantity, sha256 ORDER BY seq DESC) = 1
), used AS (
    SELECT study, quantity, result_id, item.key AS evidence_id, item.value AS sha256
    FROM (
        SELECT
            study, quantity, result_id,
            unnest(map_entries(evidence::MAP(VARCHAR, VARCHAR))) AS item
        FROM results WHERE experiment = ''
    )
)
SELECT
    used.study, used.quantity, result_id, evidence_id, used.sha256, text, file, place,
    pages[1] AS page
FROM used JOIN texts USING (sha256) LEFT JOIN places
    ON places.study = used.study AND places.quantity = used.quantity
    AND places.sha256 = used.sha256 AND evidence_id = used.sha256[:16];

CREATE OR REPLACE VIEW judgements AS
WITH answers AS (
    SELECT
        elicitation_id, seat AS expert, 'model' AS kind, persona, round, model, low, estimate, high,
        rationale, evidence_ids::VARCHAR[] AS evidence_ids, objection, false AS carried_forward
    FROM replies
    WHERE status = 'valid' AND seat <> 'mediator'
    UNION ALL
    SELECT
        elicitation_id, person ->> 'expert', 'person', NULL, round, NULL, (person ->> 'low')::DOUBLE,
        (person ->> 'estimate')::DOUBLE, (person ->> 'high')::DOUBLE, person ->> 'rationale', NULL,
        NULL,
        -- Format 1 did not record it. There, an answer that is the last one word for word was carried.
        coalesce(
            (person ->> 'carried_forward')::BOOLEAN,
            person = lag(person) OVER (PARTITION BY elicitation_id, (person ->> 'expert') ORDER BY round),
            false
        )
    FROM (SELECT elicitation_id, round, unnest(people::JSON[]) AS person FROM closings)
)
SELECT study, experiment, quantity, replicate, answers.*
FROM answers JOIN elicitations USING (elicitation_id);
