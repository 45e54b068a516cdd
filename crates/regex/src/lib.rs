//! Regular expressions in Ruby's syntax.
