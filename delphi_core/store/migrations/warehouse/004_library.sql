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
