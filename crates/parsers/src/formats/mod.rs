//! The ways to split a text into fields.

pub mod csv;
pub mod json;
pub mod logfmt;
pub mod ltsv;
pub mod regex;

#[derive(Debug)]
pub enum Format {
    Json,
    Regex(regex::Pattern),
    Logfmt(logfmt::Logfmt),
    Ltsv,
    Csv(Box<csv::Csv>),
}
