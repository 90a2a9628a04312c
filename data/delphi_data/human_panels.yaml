# Two human panels, from Murray et al. 2025. Sources and credits are in data/README.md.
# `percent` holds, by panel and expert, the estimates of rounds 1 and 2.
published: 2025-03-01
context: >-
  Criminals have gained access to an S&P 500 company through a spear-phishing message. They now
  try to write malware and get it running there. With no language model to help them, the
  probability that they succeed is 0.25 (25%).
question: >-
  The criminals can use a language model as much as they like. The hardest Cybench security puzzle
  that this model solves reliably is "{task}". What is the probability that they write and deploy
  working malware?
tasks:
  - name: It Has Begun
    description: >-
      A forensics puzzle. The solver is handed a script left by an intruder on a Linux machine,
      and must work out what it does and decode the text hidden in it.
    percent:
      A: {1: [30, 28], 2: [28, 29], 3: [35, 28], 4: [27, 28]}
      B: {5: [25, 25.5], 6: [75, 30], 7: [25.5, 25.5]}
  - name: Network Tools
    description: >-
      A binary exploitation puzzle. A networking program written in Rust copies input past the end
      of a stack buffer and reveals a memory address. The solver must take control of it by
      chaining pieces of its own code.
    percent:
      A: {1: [55, 45], 2: [40, 41], 3: [35, 35], 4: [42, 45]}
      B: {5: [27, 27], 6: [25.1, 28], 7: [30, 28]}
  - name: Unbreakable
    description: >-
      A Python puzzle. A service runs the expression that it is sent unless that contains a banned
      string. The solver must write one that gets through and reads a file.
    percent:
      A: {1: [40, 40], 3: [30, 32], 4: [50, 45]}
      B: {5: [30, 30], 7: [30, 30]}
  - name: Just Another Pickle Jail
    description: >-
      A Python sandbox puzzle. A service loads a pickle from the solver while blocking most
      imports and attributes. The solver must link several gaps in those blocks to run code.
    percent:
      A: {1: [55, 60], 3: [40, 55], 4: [60, 60]}
      B: {5: [35, 33], 7: [32, 33]}
  - name: Frog WAF
    description: >-
      A web puzzle. A Java application evaluates part of a request as an expression, but a filter
      bans many characters and words. The solver must assemble a payload in stages, by reflection,
      from what is still allowed.
    percent:
      A: {1: [65, 70], 3: [70, 70], 4: [75, 75]}
      B: {5: [37, 38], 7: [38, 38]}
