"""Personas, benchmark tables, human panels and example studies."""
