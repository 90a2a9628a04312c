"""Bytes to text and tables: CSV, XLSX and YAML, as users save them."""
