"""A module for each `delphi` command."""
