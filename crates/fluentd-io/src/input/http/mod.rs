//! The `http` input.

mod cors;
mod decode;
mod form;

use std::sync::Arc;

use parking_lot::Mutex;
use skidway_fluentd_base::{Array, Bool, PARSE, Seconds, Size};
use skidway_http::header::{CONTENT_TYPE, HeaderValue};
use skidway_http::server::{Handler, Refusal, Request, Response, ServerSpec};
use skidway_http::{Bytes, Method, StatusCode};
use skidway_net::{Emitter, Listener, MAX_REQUEST, receipt, unless_zero};
use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Context, Input, InputContext, InputPlugin, Log, Outcome, Result};

use self::cors::Cors;
use self::decode::{Additions, Decoder};
use super::listen::{self, ListenOptions, Transport};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "http",
    help: "Takes records that are posted as JSON, NDJSON or MessagePack, as the body or in a form, or in the format \
           of `<parse>`. The path is the tag. The answer comes once the records are delivered or synced.",
    options: &[ListenOptions::TABLE, HttpOptions::TABLE, Additions::TABLE, PARSE],
    build,
};

/// One transparent pixel.
const PIXEL: &[u8] = b"GIF89a\x01\0\x01\0\x80\xff\0\xff\xff\xff\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

options! {
    struct HttpOptions {
        /// The largest body, as it is sent. None may pass 32 MiB, also after decompression.
        "body_size_limit" => max_body: Size = "32m",
        /// How long a connection may go without a request.
        "keepalive_timeout" => idle_timeout: Seconds = "10",
        /// The origins that may post, each perhaps with one `*`. With it, others get 403.
        "cors_allow_origins" => origins: Option<Array>,
        /// Whether browsers may send credentials. It needs origins other than `*`.
        "cors_allow_credentials" => allows_credentials: Bool = "false",
        /// Whether the answer is a GIF of one pixel.
        "respond_with_empty_img" => answers_pixel: Bool = "false",
        /// Whether the answer is 204, and not 200.
        "use_204_response" => answers_204: Bool = "false",
    }
    no_effect: ["dump_error_log"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (listening, decoder) = (listen::read(build, 9880, &[Transport::Tcp, Transport::Tls]), Decoder::read(build));
    let (options, mut listen) = (build.options::<HttpOptions>()?, listening?.spec);
    listen.idle_timeout = unless_zero(options.idle_timeout.0);
    let cors = Cors::new(options.origins, options.allows_credentials.0)
        .map_err(|why| build.error_at("cors_allow_credentials", why))?;
    let site = Site {
        decoder: Arc::new(Mutex::new(decoder?)),
        cors,
        answers_pixel: options.answers_pixel.0,
        answers_204: options.answers_204.0,
    };
    let server = ServerSpec { listen, http2: false, max_body: options.max_body.0.min(MAX_REQUEST) };
    Ok(Box::new(Http { server, site, listener: None, log: build.instance.log.clone() }))
}

struct Http {
    server: ServerSpec,
    site: Site,
    listener: Option<Listener>,
    log: Log,
}

impl Input for Http {
    fn start(&mut self) -> Result<()> {
        self.listener = Some(self.server.listen.bind(&self.log)?);
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let listener = self.listener.take().context("the input was not started")?;
        self.server.serve(listener, context, &self.log, self.site.clone())
    }
}

#[derive(Clone)]
struct Site {
    decoder: Arc<Mutex<Decoder>>,
    cors: Cors,
    answers_pixel: bool,
    answers_204: bool,
}

fn response(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(body.into().into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn empty(status: StatusCode) -> Response {
    response(status, "text/plain", "")
}

impl Handler for Site {
    async fn handle(&self, request: Request, emitter: &Emitter) -> Result<Response, Refusal> {
        match request.head.method {
            Method::GET => return Ok(empty(StatusCode::OK)),
            Method::OPTIONS => return Ok(self.cors.preflight(&request.head.headers)),
            _ => {}
        }
        let Some(granted) = self.cors.grant(&request.head.headers) else { return Ok(empty(StatusCode::FORBIDDEN)) };
        let mut answer = match self.take(request, emitter).await {
            Ok(()) if self.answers_pixel => response(StatusCode::OK, "image/gif; charset=utf-8", PIXEL),
            Ok(()) => empty(if self.answers_204 { StatusCode::NO_CONTENT } else { StatusCode::OK }),
            Err(Refusal { status, reason }) => response(status, "text/plain", format!("{status}\n{reason}\n")),
        };
        answer.headers_mut().extend(granted);
        Ok(answer)
    }
}

impl Site {
    async fn take(&self, mut request: Request, emitter: &Emitter) -> Result<(), Refusal> {
        let (decoder, (ack, receipt)) = (self.decoder.clone(), receipt());
        let job = move |context: &InputContext| {
            let batch = decoder.lock().decode(&mut request)?;
            if batch.records.is_empty() {
                ack.settle()
            } else {
                context.emit(batch, ack)
            }
            Ok::<_, Refusal>(())
        };
        emitter.run(job).await?;
        match receipt.await {
            Outcome::Settled => Ok(()),
            Outcome::Failed => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the records could not be stored")),
        }
    }
}
