//! AWS credentials and Signature Version 4.
//!
//! An output lists [`AwsAuthOptions`] among its tables, lowers them to a [`Signer`], and sends through
//! [`Signer::send`]. One with options of its own gives [`Signer::new`] a [`Source`]. Nothing is read or asked before
//! the first request, so a dry run needs no credentials.

mod credentials;
mod endpoint;
mod options;
pub mod reply;
mod signer;
mod sigv4;
mod sources;
mod variables;

pub use credentials::Credentials;
pub use endpoint::{Endpoint, Region, Route};
pub use options::AwsAuthOptions;
pub use signer::Signer;
pub use sigv4::{hex, sha256_hex};
pub use sources::{Role, Source};
