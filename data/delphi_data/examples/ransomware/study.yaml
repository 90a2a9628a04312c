# A year of ransomware losses at a hospital, and whether to insure or to extend MFA.
# The hospital, its evidence and its given values are fictional.
#
#   delphi run study.yaml       asks the panel
#   delphi risk study.yaml      gives the loss distribution and the best option
#   delphi stress study.yaml    shows which evidence the estimates rest on
name: hospital-ransomware
context: A 400-bed regional hospital with 2,600 staff, over the next twelve months.
panel:
  personas: security

quantities:
  - id: campaigns
    unit: per year
    min: 0
    scale: log
    given: {low: 2, estimate: 5, high: 12, source: targeted campaigns in the fictional incident log}

  - id: phishing_success
    question: >-
      What is the probability that one targeted phishing campaign, written without an AI assistant,
      gives the attacker a working remote staff login?
    evidence:
      - evidence/phishing-drill.md
      - {id: mfa, text: "Fictional: multi-factor authentication covers 60% of staff accounts."}

  - id: phishing_with_ai
    question: >-
      What is the probability that one targeted phishing campaign, written and personalised with
      an AI assistant, gives the attacker a working remote staff login?
    relative_to: phishing_success
    evidence:
      - evidence/phishing-drill.md
      - {id: mfa, text: "Fictional: multi-factor authentication covers 60% of staff accounts."}

  - id: ai_share
    given: {min: 0.2, mode: 0.5, max: 0.9, source: fictional planning assumption}

  - id: encryption
    question: >-
      An attacker holds a working remote staff login. What is the probability that they encrypt
      clinical systems before they are stopped?
    evidence: [evidence/penetration-test.md]

  - id: restore_fails
    question: >-
      Ransomware has encrypted clinical systems. What is the probability that they cannot be
      restored from backups, and must be rebuilt?
    evidence: [evidence/backups.md, evidence/penetration-test.md]

  - id: restore_days
    question: After a ransomware attack, how many days does an outage last if the backups work?
    unit: days
    min: 0
    scale: log
    evidence: [evidence/backups.md]

  - id: rebuild_days
    question: How many further days does the outage last if the systems must be rebuilt?
    unit: days
    min: 0
    scale: log
    evidence: [evidence/backups.md]

  - id: daily_cost
    question: What does one day without clinical systems cost, in lost income and extra expense?
    unit: USD
    min: 0
    scale: log
    evidence: [evidence/finances.md]

  - id: response_cost
    unit: USD
    min: 0
    given: {min: 150000, mode: 400000, max: 1500000, source: fictional incident-response contract}

  - id: mfa_reduction
    question: >-
      If phishing-resistant multi-factor authentication covered every account, what fraction of the
      phishing campaigns that succeed today would fail?
    evidence: [evidence/phishing-drill.md]

scenarios:
  - name: offline_backups
    quantities: [restore_fails]
    assume: A weekly copy of every clinical system is now kept offline, and tested each quarter.
    expect: lower
  - name: no_mfa
    quantities: [phishing_success, phishing_with_ai]
    remove: [mfa]
    assume: No staff account has multi-factor authentication.
    expect: higher

risk:
  outputs:
    ai_uplift: phishing_with_ai / phishing_success
    login_stolen: ai_share * phishing_with_ai + (1 - ai_share) * phishing_success
    incidents: poisson(campaigns * login_stolen * encryption)
    # Each incident has its own duration and response. same() holds what belongs to the hospital.
    incident_cost: >-
      response_cost
      + same(daily_cost) * (restore_days + bernoulli(same(restore_fails)) * rebuild_days)
    annual_loss: sum_over(incidents, incident_cost)
  decision:
    options:
      accept: annual_loss
      # For each incident the policy pays what exceeds 500,000, up to 5 million.
      insure: >-
        900000 + annual_loss
        - sum_over(incidents, min(max(incident_cost - 500000, 0), 5000000))
      # Every incident still happens, unless the new control stops it.
      extend_mfa: >-
        650000 + sum_over(incidents, bernoulli(1 - same(mfa_reduction)) * incident_cost)
