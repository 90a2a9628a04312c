"""Study files, evidence, personas and users' tables."""
