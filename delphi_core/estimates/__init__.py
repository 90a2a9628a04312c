"""An estimate's life: its identity, how it is pooled, and whether it stands."""
