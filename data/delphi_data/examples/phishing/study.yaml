# The firm and its evidence are fictional. Replace them with your own.
name: phishing
context: A logistics firm with 600 staff, over the next twelve months.
evidence: [evidence/controls.md]     # given with every quantity

panel:
  # model: openai:gpt-6.2-sol        # without one, a small embedded model runs
  personas: security
  rounds: 2

quantities:
  - id: login_stolen
    question: What is the probability that one targeted phishing campaign yields a working staff login?
    evidence: [evidence/phishing-drill.md]
  - id: intrusion_missed
    question: What is the probability that the use of a stolen login goes unnoticed for a week?
    evidence:
      - {id: alert-test, text: "In a test, 7 of 10 logins from unusual places raised an alert."}
