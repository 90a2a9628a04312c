"""What sound data looks like, as tables with rules. Great Expectations applies the rules."""
