"""Bytes to text and tables: CSV, XLSX, YAML and documents, as users save them."""
