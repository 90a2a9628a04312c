"""One reader for each kind of document. Each imports its library when it is first used."""
