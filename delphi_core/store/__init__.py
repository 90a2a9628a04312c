"""The journal and the warehouse."""
