pub mod exec;
pub mod forward;
pub mod http;
pub mod listen;
pub mod sample;
pub mod socket;
pub mod syslog;
