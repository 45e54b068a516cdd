//! The parsers that `<parse>` can name.

mod columns;
mod common;
mod convert;
mod grok;
mod kubernetes;
mod multi_format;
mod multiline;
mod none;
mod regexp;
mod structured;
mod syslog;
pub(crate) mod time;
mod web;

use skidway_fluentd_base::{Framing, ParseError, Parsed, Parser, ParserPlugin, Take};
use skidway_record::{Store, Text};

pub const PARSERS: &[ParserPlugin] = &[
    web::APACHE,
    web::APACHE2,
    web::APACHE_ERROR,
    kubernetes::CRI,
    columns::CSV,
    grok::GROK,
    structured::JSON,
    kubernetes::KLOG,
    columns::LTSV,
    structured::MSGPACK,
    multi_format::PLUGIN,
    multiline::PLUGIN,
    grok::MULTILINE_GROK,
    kubernetes::MULTILINE_KLOG,
    web::NGINX,
    none::PLUGIN,
    regexp::PLUGIN,
    syslog::PLUGIN,
    columns::TSV,
];

/// The tables of a parser: its own, and those that [`Common`](common::Common) reads.
macro_rules! with_common {
    ($($own:ty)?) => {
        &[
            $(<$own as skidway_options::Options>::TABLE,)?
            <$crate::parsers::common::TimingOptions as skidway_options::Options>::TABLE,
            skidway_fluentd_base::TIME_OPTIONS,
            <$crate::parsers::convert::ConversionOptions as skidway_options::Options>::TABLE,
        ]
    };
}
use with_common;

/// A parser that makes exactly one record of a text.
trait ParseOne: Clone + Send + 'static {
    fn parse_one(&mut self, store: &mut Store, text: Text) -> Result<Parsed, ParseError>;

    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn boxed(self) -> Box<dyn Parser> {
        Box::new(One(self))
    }
}

struct One<P>(P);

impl<P: ParseOne> Parser for One<P> {
    #[inline]
    fn parse(&mut self, store: &mut Store, text: Text, records: &mut Vec<Parsed>) -> Result<(), ParseError> {
        self.0.parse_one(store, text).map(|parsed| records.push(parsed))
    }

    fn framing(&self) -> Framing {
        self.0.framing()
    }

    fn duplicate(&self) -> Box<dyn Parser> {
        self.0.clone().boxed()
    }
}

/// A parser that may make several records of a text, and may fail on a part of it.
trait ParseMany: Clone + Send + 'static {
    /// Gives `take` at least one record or error.
    fn each(&mut self, store: &mut Store, text: Text, take: impl FnMut(&mut Store, Result<Parsed, ParseError>));

    fn framing(&self) -> Framing;

    fn boxed(self) -> Box<dyn Parser> {
        Box::new(Many(self))
    }
}

struct Many<P>(P);

impl<P: ParseMany> Parser for Many<P> {
    fn parse(&mut self, store: &mut Store, text: Text, records: &mut Vec<Parsed>) -> Result<(), ParseError> {
        let (before, mut outcome) = (records.len(), Ok(()));
        self.0.each(store, text, |_, result| match result {
            Ok(record) => records.push(record),
            Err(error) => outcome = Err(error),
        });
        if records.len() > before { Ok(()) } else { outcome }
    }

    /// However many parts of a text fail, it is reported once.
    fn parse_all(&mut self, store: &mut Store, texts: &[Text], take: &mut Take<'_>) {
        for (index, text) in texts.iter().enumerate() {
            let mut has_failed = false;
            self.0.each(store, *text, |store, result| {
                if result.is_ok() || !std::mem::replace(&mut has_failed, true) {
                    take(store, index, result);
                }
            });
        }
    }

    fn framing(&self) -> Framing {
        self.0.framing()
    }

    fn duplicate(&self) -> Box<dyn Parser> {
        self.0.clone().boxed()
    }
}
