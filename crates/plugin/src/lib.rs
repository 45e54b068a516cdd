//! What inputs, filters and outputs implement and may use.
