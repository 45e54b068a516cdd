pub mod exec;
pub mod sample;
