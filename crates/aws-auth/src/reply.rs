//! What AWS's services answer, in XML or JSON.

use std::fmt;

use skidway_http::StatusCode;
use skidway_http::client::Response;

/// How many characters of a code or a message are kept.
const QUOTED: usize = 400;

/// The text of the first element of this name. AWS puts no attributes on those that hold values.
pub fn xml_text(xml: &[u8], name: &str) -> Option<String> {
    let xml = String::from_utf8_lossy(xml);
    let text = xml.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0;
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#34;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    Some(entities.iter().fold(text.trim().to_owned(), |text, (entity, plain)| text.replace(entity, plain)))
}

/// An error as a service states it. The code and the message are empty if something else has answered.
#[derive(Debug)]
pub struct Fault {
    pub status: StatusCode,
    pub code: String,
    pub message: String,
}

impl Fault {
    pub fn of(response: &Response) -> Fault {
        let json: serde_json::Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let field = |in_json: [&str; 2], in_xml| {
            let text = in_json.iter().find_map(|name| Some(json.get(name)?.as_str()?.to_owned()));
            text.or_else(|| xml_text(&response.body, in_xml)).unwrap_or_default().chars().take(QUOTED).collect()
        };
        let (code, message): (String, String) =
            (field(["__type", "code"], "Code"), field(["message", "Message"], "Message"));
        // A type may be written as `namespace#Name:uri`.
        let code = code.rsplit('#').next().and_then(|name| name.split(':').next()).unwrap_or_default().to_owned();
        Fault { status: response.status, code, message }
    }

    /// Whether other credentials might do.
    pub fn is_about_credentials(&self) -> bool {
        const CODES: [&str; 6] =
            ["ExpiredToken", "InvalidToken", "TokenRefresh", "UnrecognizedClient", "InvalidSignature", "AccessDenied"];
        matches!(self.status.as_u16(), 401 | 403) || CODES.iter().any(|code| self.code.starts_with(code))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        [&self.code, &self.message].iter().filter(|text| !text.is_empty()).try_for_each(|text| write!(f, ": {text}"))
    }
}
