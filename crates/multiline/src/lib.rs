//! multiline.
