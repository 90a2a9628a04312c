"""`local:` models, on an embedded llama.cpp server."""
