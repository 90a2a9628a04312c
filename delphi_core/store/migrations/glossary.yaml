# The SQL comments of the warehouse. `table.column` overrides a column's usual meaning.
views:
  estimates: The history of each study's own results, one row for each change.
  latest_estimates: The last result of each quantity that is still in its study.
  judgements: One row for each expert and round, models and people, experiments included.
  calls: One row for each reply received, valid or not, experiments included.
  quotations: One row for each quotation in a model expert's answer, found or not, experiments included.
  evidence_used: The evidence behind each row of estimates, as the panel read it.
  distributions: The families fitted to the pool and to each expert, for each row of estimates.
  evaluation_scores: Every score of every evaluation, comparable across models and dates.
  risk_outputs: The outputs of each run of a risk model.
  stress_effects: The effects that each stress test found.
tables:
  schema_version: The migrations applied to this file.
  origin: The journal that this warehouse is a copy of.
  bindings: The file that each study's name belongs to. The last row counts.
  runs: Each run that stored anything.
  texts: Evidence, contexts, the parts of prompts and the text of files, each once.
  file_texts: What was read from each file, under the hash of its bytes. The newest row counts.
  elicitations: Each sitting of a panel on one quantity with one set of inputs.
  replies: Each reply as it came, with its request.
  lost_calls: Requests that timed out or were dropped, and may have been billed.
  closings: Who was in each round when it closed.
  failures: Each time that an elicitation stopped short.
  results: Every result computed, experiments included, before any override.
  marks: Changes in the standing of a result that bring no new number.
  moves: Whether each result moved beyond noise from the one before it, where that can be judged.
  relations: The relations of a study, each time that a run found them changed. The last row counts.
  renames: Each new id that took over the answers of one that had left the study.
  sightings: What was being asked when a run first saw a person's answer, a prior or an override.
  readings: Each batch of questions and passages that a reader was sent.
  selections: The passages chosen for a quantity, each time that its documents or its question changed.
  approvals: Each time that a named person accepted a result.
  analyses: The whole outcome of each risk run, stress test, evaluation and check.
  scores: The scores of each evaluation, one to a row.
columns:
  analysis_id: Identifies a row of analyses.
  approval_note: Why the result was approved, if the approver said.
  approved_at: When the result was last approved.
  approved_by: Who last approved this result. Null if nobody did, and while it is outdated.
  approvals.approved_by: The approver's name, which is recorded but not authenticated.
  asked: The seats that were asked, whether or not they answered.
  attempt: 1 for the first request of a seat in a round, and more for each re-ask.
  attributes: The other columns of the quantity's table row, by lower-case name.
  basis: What the result was computed from. A change adds a result.
  best: Whether this family fits best.
  beyond_noise: Whether the estimate moved by more than asking the same panel again would move it. Null where that cannot be judged.
  cache_read_tokens: The input tokens that came from the provider's cache.
  cache_write_tokens: The input tokens that were written to the provider's cache.
  carried_forward: Whether a person skipped this round, so that their earlier answer stood.
  cause: quorum, rejected or transport.
  change: without:EVIDENCE_ID, without_evidence or scenario:NAME.
  charged_usd: What the call counts for against a budget. Its worst case if its usage is unknown.
  chosen: The passages that bear on the question, with their files and places.
  ci_high: Upper end of the 95% t interval of the mean across panelists. Measures disagreement, and is no error bar; for that use p95.
  ci_low: Lower end of the 95% t interval of the mean across panelists. Measures disagreement, and is no error bar; for that use p05.
  cited_id: The id of the evidence that the expert named.
  collapsed: Whether the experts all but agreed on one value.
  condition: What the panel was shown, or null where there is one condition.
  context: The SHA-256 of the study's context.
  copied_from: The elicitation that paid for this reply, if another did.
  cost_usd: The cost in US dollars. Null when the price or the usage is unknown.
  dataset: The benchmark, table or study that was scored.
  detectable: The smallest shift that would be found four times in five. Null if the noise is not measurable.
  diagnostics: Convergence, collapse, shares of variance and Cooke's scores.
  document: The outcome, as the command's --json prints it.
  early_stop: The round, the spread, the seats not needed and the reason, if an adaptive panel stopped early.
  elicitation_id: Identifies a row of elicitations. Null for a given quantity.
  encoding: The encoding in which the file was read. Empty for a format that has its own.
  end_offset: The number of characters in the evidence up to the end of the words.
  ending: How the provider said that the reply ended. Null under the first rules.
  estimate: The pooled estimate, in the quantity's unit. A probability is a fraction.
  estimates.estimate: The value in force, which is the override's while one holds.
  latest_estimates.estimate: The value in force, which is the override's while one holds.
  judgements.estimate: The median of the expert's belief.
  replies.estimate: The median of the expert's belief. Null unless the reply is valid.
  evaluation: calibration, sensitivity, alignment, personas, recall or outcomes.
  evidence: The SHA-256 of each piece of evidence, by id.
  evidence_id: The id of a piece of evidence.
  quotations.evidence_id: The evidence that holds the words or, if they were not found, the one that the expert named.
  evidence_ids: The evidence that the expert says it relied on.
  experiment: Empty for a study's own elicitation; otherwise the evaluation or stress arm.
  expert: A model's seat (A, B, …) or a person's name.
  distributions.expert: A seat, a name followed by (person), or null for the pool.
  extents: The hashes of texts that say how much each document of the library holds.
  family: beta, logit-normal, normal, log-normal, gamma or point.
  file_kind: text, csv, pdf, docx, xlsx, pptx, html, json or eml.
  file_sha256: The SHA-256 of the bytes of the file.
  file: A passage's document, by its path from the study's folder. Null for evidence that is shown whole.
  fingerprint: A hash of everything that the user controls about the elicitation.
  fits: The distributions fitted to the pool and to each expert.
  flow_run_id: The Prefect flow run, if there was one.
  former_id: The id that the quantity had before.
  found: Whether the words are in the evidence that this expert was shown.
  fresh_since: When the --fresh run that asked for this replicate began.
  given: The value or range that the study states, with its source.
  given_source: Where a given value comes from.
  high: The 95th percentile of the expert's belief.
  scores.high: The upper end of the score's 95% interval.
  evaluation_scores.high: The upper end of the score's 95% interval.
  input_tokens: All input tokens, cached ones included. Null when not reported.
  inputs: What it was computed from.
  inputs_hash: The fingerprint without people's judgements.
  journal_id: Identifies the journal.
  key: A hash of the reader, the question and the documents.
  kind: risk, stress, check, or the name of an evaluation.
  judgements.kind: model or person.
  sightings.kind: person, prior or override.
  label: "What the percentiles show: uncertainty in the expected value; outcomes, with chance events; or exact."
  latest_file: The passage's document when it was last chosen for this quantity.
  latest_page: The page of the words when the passage was last chosen for this quantity.
  load_bearing: Whether the shift is significant after Holm's correction.
  low: The 5th percentile of the expert's belief.
  scores.low: The lower end of the score's 95% interval.
  evaluation_scores.low: The lower end of the score's 95% interval.
  mc_error: The Monte Carlo standard error of the mean.
  mean: The mean of the draws.
  members: The last round's judgements and their weights.
  method: What was scored, such as the panel, one round, one expert or a baseline.
  results.method: The version of the method that computed the result.
  metric: The name of the score.
  misfit: The largest gap between a stated percentile's level and the fit's, as a fraction.
  missing: Why each absent seat is absent.
  model: The model, as provider:id. A result lists its experts' models.
  model_variance_share: The share of the variance among model experts that is due to the model.
  models_estimate: The pool of the model experts alone.
  n: The number of items behind the score.
  n_experts: The models and people in the last round. 0 for a given quantity.
  name: The name of the output.
  noise: The standard deviation between whole panel runs.
  note: Why the result was approved, if the approver said.
  not_needed: The seats that an adaptive panel left unasked. They are not missing.
  objection: Why the expert holds that the question cannot be answered as posed. Null without an objection.
  objections: The latest objection of each model expert who made one in any round, by seat.
  output_tokens: All output tokens, reasoning included. Null when not reported.
  overall_verdict: The worst verdict over all the evaluation's data sets. For one data set, read the metric passed, which is 1 for pass, 0 for fail and null for too_little_data.
  override: A person's replacement for the result, and whether it holds.
  override_by: Who signed the override.
  override_estimate: The override's value, whether or not it still holds.
  override_expires: The last day (UTC) on which the override holds.
  override_reason: Why the result was overridden.
  override_status: holds, evidence_changed (holds, but needs review), question_changed (not in force) or expired.
  p05: The 5th percentile. Measures uncertainty about the quantity.
  p50: The median.
  p95: The 95th percentile. Measures uncertainty about the quantity.
  p_value: The p-value of the shift, after Holm's correction within the quantity.
  page: The page or slide on which the words started when they were quoted. Null without pages.
  evidence_used.page: The page or slide on which a passage starts, as of when it was last chosen.
  panel: The name of the panel that answered. Null for the default panel, and for a given value.
  panel_estimate: The panel's own estimate, overridden or not.
  parameters: The family's parameters, by name.
  passages: The ids of the passages, which are the starts of their texts' hashes.
  path: The study file.
  parts_sha256: Identifies the row of texts that holds the pages, sheets or slides as JSON.
  people: The people's judgements that the round used.
  people_estimate: The pool of the people alone.
  persona: The model expert's role.
  persona_variance_share: The share due to the persona. Null unless every persona sat on every model.
  place: A passage's pages, sheet, slide or attachment, as of when it was last chosen.
  pool: mean, median, logodds or cooke.
  poor: Whether the misfit is over 0.04.
  previous_id: The result that came before.
  problem: What went wrong.
  quantity: The quantity's id.
  question: The question that was asked.
  questions: The hashes of the questions.
  quotations: The expert's quotations, and where each was found. Null before the third rules.
  rationale: The expert's reasons.
  reader: A hash of the reader model and the context.
  reading_id: Identifies a row of readings. Its replies have this as their elicitation_id.
  reason: Why this row came about or, for an outdated result, why it is outdated.
  received_at: When the reply came.
  recorded_at: When the row was written to the journal.
  relations: Each comparison that must hold, with its terms in postfix order.
  replicate: Counts elicitations with the same fingerprint, from 0.
  request: The endpoint, the output cap, any effort, the templates' version, and the prompt as hashes of texts.
  result_id: Identifies a row of results and of estimates.
  role: expert, mediator or reader. A reader's call serves many quantities, so it has no quantity and no round.
  round: The round, from 1. A mediator's reply has the round that it summarises.
  rounds: The mean and the range of the estimates in each round.
  rules: The version of the checks that gave the reply its status.
  run_id: Identifies a row of runs.
  said: The person's answer, or the override's signature.
  scheduled: Whether a schedule started the run.
  seat: A, B, …, mediator or reader.
  seats: The model experts who answered.
  seconds: How long the reply took.
  seq: The order in which the journal took this table's rows.
  served_model: The model that the provider says answered.
  sheet: The one sheet that was read, or empty for all.
  sha256: The SHA-256 of the text in UTF-8.
  quotations.sha256: The SHA-256 of the evidence that holds the words. Null if they were not found.
  shift: The mean estimate with the change, less the mean without it.
  source: panel, given or override.
  spread_ratio: The experts' standard deviation in the last round over that in the first.
  start_offset: The number of characters in the evidence before the words.
  status: valid, invalid, truncated, refused or context_cut.
  estimates.status: current, superseded, removed, or outdated if its inputs changed and no refresh has succeeded.
  latest_estimates.status: current, or outdated if its inputs changed and no refresh has succeeded.
  marks.status: current, outdated or removed.
  stop_reason: Why an adaptive panel stopped early. Null if all its seats were asked and all its rounds held.
  study: The study's name.
  support: The quantity's bounds and scale.
  text: The whole text.
  quotations.text: The words as the expert wrote them.
  told_date: The date (UTC) that the experts were told is today, as YYYY-MM-DD. Null if they were told none.
  trial: How often the elicitation had fallen below its quorum before this reply.
  unit: The quantity's unit.
  unread: What in the file could not be read.
  valid_from: When this result took effect.
  valid_to: When it was replaced or removed. Null while it is the latest.
  value: The score. Null where it is undefined.
  verdict: pass, fail or too_little_data, where there is a verdict.
  stress_effects.verdict: load-bearing, wrong direction, no detectable effect, noise not measurable or no result.
  version: The number of a migration.
  versions: The versions of this package and its main libraries.
  warning_kinds: The kind of each warning, in the same order. Null under the first method.
  warnings: What a reader of this result should know.
  wrong_direction: Whether the estimate moved against the scenario's expect, even if the noise is not measurable. Null without one.
