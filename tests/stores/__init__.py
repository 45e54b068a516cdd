"""Tests against real servers. Each module here but `harness` and `_private` ones defines a `STORE`."""
