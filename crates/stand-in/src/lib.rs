//! For the tests of outputs: a stand-in for the service, and what became of a chunk. It is never part of the product.

mod sent;
mod server;

pub use sent::{Sent, send};
pub use server::{Seen, serve, serve_with_headers, stand_in};
