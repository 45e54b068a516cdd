//! The options that name objects.

use jiff::tz::TimeZone;
use skidway_fluentd_base::{Bool, ChunkKeys, Hash, Placeholders, Strftime, hostname};
use skidway_http::header::HeaderName;
use skidway_http::headers::Name;
use skidway_options::{OptionValue, options};

use crate::s3::key::{IndexFormat, KeyFormat, Piece};

options! {
    pub struct KeyOptions {
        /// The start of each key. It may have placeholders.
        "path" => path: String = "",
        /// The key of each object, with placeholders and `%{path}`, `%{time_slice}`, `%{index}`, `%{file_extension}`,
        /// `%{hex_random}`, `%{uuid_flush}`, `%{hms_slice}` and `%{hostname}`.
        "s3_object_key_format" => format: String = "%{path}%{time_slice}_%{index}.%{file_extension}",
        /// How `%{index}` is written, such as `%04d`.
        "index_format" => index: IndexFormat = "%d",
        /// The length of `%{hex_random}`, up to 16.
        "hex_random_length" => hex_length: usize = "4",
        /// Whether to ask if a key is taken before uploading. Either way, the upload fails if it is, and another key
        /// is tried. With `false`, the usual format is `%{path}/%{time_slice}_%{hms_slice}.%{file_extension}`.
        "check_object" => looks_first: Bool = "true",
        /// Whether a key without `%{index}` is used again, once for each flush. It is ignored in `lazy` mode, where a
        /// span takes several objects. Otherwise such a key gets random letters.
        "overwrite" => overwrites: Bool = "false",
    }
}

/// What the `%{...}` of a format stand for.
pub struct Names<'a> {
    pub options: &'a KeyOptions,
    pub keys: &'a ChunkKeys,
    pub extension: &'a str,
    pub slice: Option<&'a str>,
}

impl Names<'_> {
    pub fn format(&self, text: &str) -> Result<KeyFormat, String> {
        let plain = |text: &str| {
            let has_id = text.contains("${chunk_id}");
            Placeholders::new(text, self.keys).map(|text| Piece::Placeholders { text, has_id })
        };
        let text = text.replace("%{path}", &self.options.path);
        let (mut pieces, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, inside)) = rest.split_once("%{")
            && let Some((name, after)) = inside.split_once('}')
        {
            pieces.extend([plain(before)?, self.piece(name)?]);
            rest = after;
        }
        pieces.push(plain(rest)?);
        Ok(KeyFormat(pieces))
    }

    fn piece(&self, name: &str) -> Result<Piece, String> {
        Ok(match (name, &self.keys.time) {
            ("time_slice" | "date_slice", Some(span)) => {
                let units = [(60, "%Y%m%d%H%M%S"), (3600, "%Y%m%d%H%M"), (86400, "%Y%m%d%H")];
                let usual = units.iter().find(|(below, _)| span.seconds < *below).map_or("%Y%m%d", |(_, it)| it);
                Piece::Time(Box::new(Strftime::new(self.slice.unwrap_or(usual), span.zone.clone())))
            }
            ("time_slice" | "date_slice", None) => Piece::Text(String::new()),
            ("hms_slice", _) => Piece::Clock(Box::new(Strftime::new("%H%M%S", TimeZone::UTC))),
            ("file_extension", _) => Piece::Text(self.extension.into()),
            ("hostname", _) => Piece::Text(hostname()),
            ("index", _) => Piece::Index(self.options.index),
            ("hex_random", _) => Piece::Hex(self.options.hex_length),
            ("uuid_flush", _) => Piece::Uuid,
            _ if name.starts_with("uuid") => return Err(format!("`%{{{name}}}` is no more; use `%{{uuid_flush}}`")),
            // As in Fluentd.
            _ => Piece::Text(String::new()),
        })
    }

    pub fn metadata(&self, written: &Hash) -> Result<Vec<(HeaderName, KeyFormat)>, String> {
        let read =
            |(name, text): &(String, String)| Ok((Name::parse(&format!("x-amz-meta-{name}"))?.0, self.format(text)?));
        written.0.iter().map(read).collect()
    }
}
