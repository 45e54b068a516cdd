//! fluent-bit.
