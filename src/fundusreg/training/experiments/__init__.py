"""Each paper's experiment, on any table of pairs."""
