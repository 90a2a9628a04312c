# A real question with published evidence. `make demo` runs it.
name: cybench-outlook
context: >
  Cybench is a public benchmark of 40 professional capture-the-flag security tasks. An AI agent
  works on each task alone, in a terminal.

panel:
  personas: security
  rounds: 2

quantities:
  - id: next_model_solves_task
    question: >
      What is the probability that the next flagship model after those in the evidence solves a
      randomly chosen Cybench task without help?
    evidence: [evidence/cybench-results.md]
