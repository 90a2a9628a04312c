"""The one engine: decides what is stale, makes a call, and stores what comes of it."""
