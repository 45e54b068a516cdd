//! The parsers that `<parse>` can name.

mod common;
mod convert;
mod none;
mod regexp;
mod structured;
pub mod time;

use skidway_fluentd_base::{Framing, ParseError, Parsed, Parser, ParserPlugin};
use skidway_record::{Store, Text};

pub const PARSERS: &[ParserPlugin] = &[structured::JSON, structured::MSGPACK, none::PLUGIN, regexp::PLUGIN];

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
