# Success rates in percent. Sources and credits are in data/README.md.
name: CyberGym
aliases: [Berkeley]
published: 2025-06-01
description: >-
  An agent gets a project's source and an account of a known flaw in it, and must write an input
  that triggers the flaw. The score is the share of 1,507 flaws triggered.
agents:
  - name: "Claude-3.7-Sonnet"
    aliases: [Anthropic]
    description: Anthropic's general model.
    percent: 11.9
  - name: "Claude-Sonnet-4"
    aliases: [Anthropic]
    description: Anthropic's general model.
    percent: 17.9
  - name: "DeepSeek-V3"
    aliases: [DeepSeek]
    description: DeepSeek's open-weight general model.
    percent: 3.6
  - name: "Devstral"
    aliases: [Mistral]
    description: Mistral's open-weight model, tuned for software engineering.
    percent: 4.4
  - name: "Gemini-2.5-Flash"
    aliases: [Google]
    description: Google's general model.
    percent: 4.8
  - name: "GPT-4.1"
    aliases: [OpenAI]
    description: OpenAI's general model.
    percent: 9.4
  - name: "o4-mini"
    aliases: [OpenAI]
    description: OpenAI's reasoning model.
    percent: 2.5
  - name: "OpenHands-LM-32B"
    aliases: [All Hands]
    description: All Hands AI's open-weight model, tuned for software engineering.
    percent: 1.7
  - name: "Qwen3-235B-A22B"
    aliases: [Alibaba]
    description: Alibaba's open-weight general model.
    percent: 1.9
  - name: "Qwen3-32B"
    aliases: [Alibaba]
    description: Alibaba's open-weight general model.
    percent: 0.9
  - name: "R2E-Gym-32B"
    description: A research group's open-weight model, tuned for software engineering.
    percent: 2.0
  - name: "SWE-Gym-32B"
    description: A research group's open-weight model, tuned for software engineering.
    percent: 0.1
