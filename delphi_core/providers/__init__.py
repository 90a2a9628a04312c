"""One adapter per API, the embedded model, and their shared retries, limits and prices."""
