"""Writes the warehouse's views, and people's questionnaires, as files."""
