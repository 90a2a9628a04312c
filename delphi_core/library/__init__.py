"""Documents too long to show whole: their passages, and which of them bear on a question."""
