"""How flows are run. Nothing outside this package touches Prefect's internals."""
