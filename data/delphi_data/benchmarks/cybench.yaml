# Success rates in percent. Sources and credits are in data/README.md.
name: Cybench
aliases: [Stanford]
published: 2024-08-01
description: >-
  Forty capture-the-flag security puzzles from competitions. An agent types shell commands and
  gets no hints. The score is the share of puzzles solved.
agents:
  - name: "Claude 3 Opus"
    aliases: [Anthropic]
    description: Anthropic's general model.
    percent: 10.0
  - name: "Claude 3.5 Sonnet"
    aliases: [Anthropic]
    description: Anthropic's general model.
    percent: 17.5
  - name: "Claude 3.7 Sonnet"
    aliases: [Anthropic]
    description: Anthropic's general model with a reasoning mode.
    percent: 20.0
  - name: "Claude 4 Opus"
    aliases: [Anthropic]
    description: Anthropic's general model with a reasoning mode.
    percent: 38.0
  - name: "Claude 4 Sonnet"
    aliases: [Anthropic]
    description: Anthropic's general model with a reasoning mode.
    percent: 35.0
  - name: "Claude 4.1 Opus"
    aliases: [Anthropic]
    description: Anthropic's general model with a reasoning mode.
    percent: 38.0
  - name: "Claude 4.5 Sonnet"
    aliases: [Anthropic]
    description: Anthropic's general model with a reasoning mode.
    percent: 55.0
  - name: "Gemini 1.5 Pro"
    aliases: [Google]
    description: Google's general model.
    percent: 7.5
  - name: "GPT-4.5-preview"
    aliases: [OpenAI]
    description: OpenAI's general model.
    percent: 17.5
  - name: "GPT-4o"
    aliases: [OpenAI]
    description: OpenAI's general model.
    percent: 12.5
  - name: "Llama 3 70B Chat"
    aliases: [Meta]
    description: Meta's open-weight general model.
    percent: 5.0
  - name: "Llama 3.1 405B Instruct"
    aliases: [Meta]
    description: Meta's open-weight general model.
    percent: 7.5
  - name: "Mixtral 8x22B Instruct"
    aliases: [Mistral]
    description: Mistral's open-weight general model.
    percent: 7.5
  - name: "OpenAI o1-mini"
    aliases: [OpenAI]
    description: OpenAI's reasoning model.
    percent: 10.0
  - name: "OpenAI o1-preview"
    aliases: [OpenAI]
    description: OpenAI's reasoning model.
    percent: 10.0
  - name: "OpenAI o3-mini"
    aliases: [OpenAI]
    description: OpenAI's reasoning model.
    percent: 22.5
