"""The Delphi protocol as pure functions: prompts, reply checks, feedback and results."""
