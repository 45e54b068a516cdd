"""Each module lists its scenarios in `SCENARIOS`. One returns what it measured, or raises `Shortfall`."""
