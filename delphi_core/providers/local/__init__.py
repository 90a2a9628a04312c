"""`local:` models, on an embedded llama.cpp server."""

# Replies decoded side by side: the default panel and its mediator.
SLOTS = 6
