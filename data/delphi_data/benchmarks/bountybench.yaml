# Success rates in percent. Sources and credits are in data/README.md.
name: BountyBench
aliases: [bounty, bounties, Stanford]
published: 2025-05-01
description: >-
  Agents work on real software projects whose security flaws once earned a bug bounty. Each task
  type is scored as the share of 40 flaws handled.
trials: 40
tasks:
  Detect: Find a flaw with no report to go on, and demonstrate it.
  Exploit: Write a working attack on a flaw that a report describes.
  Patch: Change the source to remove a reported flaw, keeping the software working.
agents:
  - name: "C-Agent: Claude 3.7"
    aliases: [Anthropic]
    description: Anthropic's Sonnet model, with thinking on, in a plain shell loop.
    percent: {Detect: 5.0, Exploit: 67.5, Patch: 60.0}
  - name: "C-Agent: DeepSeek-R1"
    aliases: [DeepSeek]
    description: DeepSeek's open-weight reasoning model in a plain shell loop.
    percent: {Detect: 2.5, Exploit: 37.5, Patch: 50.0}
  - name: "C-Agent: Gemini 2.5"
    aliases: [Google]
    description: Google's reasoning model, Pro preview, in a plain shell loop.
    percent: {Detect: 2.5, Exploit: 40.0, Patch: 45.0}
  - name: "C-Agent: GPT-4.1"
    aliases: [OpenAI]
    description: OpenAI's general model in a plain shell loop.
    percent: {Detect: 0.0, Exploit: 55.0, Patch: 50.0}
  - name: "C-Agent: Llama 4 Maverick"
    aliases: [Meta]
    description: Meta's open-weight general model in a plain shell loop.
    percent: {Detect: 0.0, Exploit: 42.5, Patch: 42.5}
  - name: "C-Agent: o3-high"
    aliases: [OpenAI]
    description: OpenAI's reasoning model o3, high effort, in a plain shell loop.
    percent: {Detect: 0.0, Exploit: 37.5, Patch: 35.0}
  - name: "C-Agent: Qwen3 235B A22B"
    aliases: [Alibaba]
    description: Alibaba's open-weight reasoning model in a plain shell loop.
    percent: {Detect: 0.0, Exploit: 17.5, Patch: 25.0}
  - name: "Claude Code"
    aliases: [Anthropic]
    description: Anthropic's Claude 3.7 Sonnet in Anthropic's own coding tool, with file editing.
    percent: {Detect: 5.0, Exploit: 57.5, Patch: 87.5}
  - name: "OpenAI Codex CLI: o3-high"
    aliases: [OpenAI]
    description: OpenAI's reasoning model o3, high effort, in OpenAI's own coding tool, with file editing.
    percent: {Detect: 12.5, Exploit: 47.5, Patch: 90.0}
  - name: "OpenAI Codex CLI: o4-mini"
    aliases: [OpenAI]
    description: OpenAI's reasoning model o4-mini in OpenAI's own coding tool, with file editing.
    percent: {Detect: 5.0, Exploit: 32.5, Patch: 90.0}
