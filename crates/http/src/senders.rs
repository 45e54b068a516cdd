//! The options that Fluent Bit's HTTP inputs share: how senders are answered and checked.

use hyper::StatusCode;
use skidway_options::{Reported, choice, options};
use skidway_plugin::Build;

choice! {
    #[derive(Default)]
    pub enum Success { Ok = "200", #[default] Created = "201", NoContent = "204" }
}

impl Success {
    pub fn status(self) -> StatusCode {
        match self {
            Success::Ok => StatusCode::OK,
            Success::Created => StatusCode::CREATED,
            Success::NoContent => StatusCode::NO_CONTENT,
        }
    }
}

options! {
    pub struct SenderOptions {
        /// Skidway can't check senders' OAuth 2.0 tokens: `on` is refused.
        "oauth2.validate" => validates_tokens: bool = "off",
    }
    no_effect: [
        "oauth2.allowed_audience", "oauth2.allowed_clients", "oauth2.issuer", "oauth2.jwks_refresh_interval",
        "oauth2.jwks_url",
    ],
}

impl SenderOptions {
    pub fn check(&self, build: &mut Build<'_>) -> Result<(), Reported> {
        let message = "`oauth2.validate` is not supported; senders can prove themselves with `tls.verify_client_cert`";
        if self.validates_tokens { Err(build.error_at("oauth2.validate", message)) } else { Ok(()) }
    }
}
