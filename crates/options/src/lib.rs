//! The config tree, its diagnostics, and option tables.
