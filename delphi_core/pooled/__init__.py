"""Pooling a table of people's judgements, outside any study."""
