//! Statements and their clauses.

use std::ops::Range;

use skidway_options::OptionValue;

use super::{Dialect, Parse, Parser};
use crate::ast::{Column, Expr, Literal, Purpose, Select, Source, Statement, Stream, Window};
use crate::lexer::{Keyword, Kind};

const UNITS: [(&str, i64); 4] = [("SECOND", 1), ("MINUTE", 60), ("HOUR", 3600), ("DAY", 86_400)];
const MAX_DAYS: i64 = 36_500;
/// Each result merges the panes of its window.
const MAX_PANES: i64 = 86_400;

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Parse<Statement> {
        let purpose = self.purpose()?;
        let (start, select) = (self.next, self.select()?);
        let is_plain = select.columns == [Column::All];
        let fault = match &purpose {
            Purpose::CreateSnapshot(_) | Purpose::FlushSnapshot(_) if !is_plain => "a snapshot takes SELECT *",
            Purpose::CreateSnapshot(stream) if stream.seconds.is_none() && select.limit.unwrap_or(0) == 0 => {
                "a snapshot needs a LIMIT, or `seconds` in its WITH"
            }
            Purpose::CreateSnapshot(_) => return Ok(Statement { purpose, select }),
            _ => {
                if self.dialect == Dialect::Task && select.limit.is_some() {
                    self.warn("LIMIT has an effect only on a snapshot");
                }
                return Ok(Statement { purpose, select });
            }
        };
        Err(self.error_at(start, fault))
    }

    fn purpose(&mut self) -> Parse<Purpose> {
        let purpose = if self.dialect != Dialect::Task {
            return Ok(Purpose::Show);
        } else if self.take_word("FLUSH") {
            self.expect_word("SNAPSHOT")?;
            Purpose::FlushSnapshot
        } else if !self.take_word("CREATE") {
            return Ok(Purpose::Show);
        } else if self.take_word("SNAPSHOT") {
            Purpose::CreateSnapshot
        } else {
            self.expect(Keyword::Stream, "STREAM or SNAPSHOT")?;
            Purpose::CreateStream
        };
        let mut stream = Stream { name: self.name("a name")?, ..Stream::default() };
        if self.take_word("WITH") {
            self.expect("(", "`(`")?;
            self.list(|this| this.property(&mut stream))?;
            self.expect(")", "a comma or `)`")?;
        }
        self.expect(Keyword::As, "AS")?;
        Ok(purpose(stream))
    }

    fn property(&mut self, stream: &mut Stream) -> Parse<()> {
        let key = self.name("a property such as `tag`")?;
        self.expect("=", "`=`")?;
        let value = self.text("a value")?;
        let fault = |why: String| self.error_at(self.next - 1, format!("bad `{key}`: {why}"));
        match key.to_ascii_lowercase().as_str() {
            "tag" => stream.tag = Some(value).filter(|tag| !tag.is_empty()),
            "routable" => stream.is_private = !<bool as OptionValue>::parse(&value).map_err(fault)?,
            "seconds" => stream.seconds = Some(i64::parse(&value).map_err(fault)?).filter(|&seconds| seconds > 0),
            // Results are kept safe whatever it says.
            "storage.type" => {}
            _ => self.warn(format!("the property `{key}` is unknown, and has no effect")),
        }
        Ok(())
    }

    fn select(&mut self) -> Parse<Select> {
        self.expect(Keyword::Select, "SELECT")?;
        let is_processor = self.dialect == Dialect::Processor;
        self.aggregates = (!is_processor).then(Vec::new);
        let mut select = Select { columns: self.list(Self::column)?, source: self.source()?, ..Select::default() };
        let aggregates = self.aggregates.take();
        select.window = (!is_processor && self.take_word("WINDOW")).then(|| self.window()).transpose()?;
        select.condition = self.take(Keyword::Where).then(|| self.expression()).transpose()?;
        if is_processor {
            return self.end().map(|()| select);
        }
        if select.window.is_none() && self.take_word("WINDOW") {
            select.window = Some(self.window()?);
        }
        if self.take_word("GROUP") {
            self.expect_word("BY")?;
            select.group_by = self.list(|this| this.group_key(&select.columns))?;
        }
        self.aggregates = aggregates;
        let having_at = self.next;
        select.having = self.take_word("HAVING").then(|| self.expression()).transpose()?;
        select.aggregates = self.aggregates.take().unwrap_or_default();
        select.limit = self.take_word("LIMIT").then(|| self.whole_number()).transpose()?;
        // A mistyped word comes first, as it hides the clauses after it.
        self.end()?;
        if select.having.is_some() && !select.is_grouped() {
            return Err(self.error_at(having_at, "HAVING needs an aggregate or GROUP BY; WHERE selects records"));
        }
        self.bind_groups(&mut select)?;
        Ok(select)
    }

    fn end(&mut self) -> Parse<()> {
        self.take(";");
        match self.word(self.next).to_ascii_uppercase().as_str() {
            "ORDER" => Err(self.error("there is no ORDER BY; groups come in the order of their first records")),
            "BETWEEN" => Err(self.error("there is no BETWEEN; use `>=` and `<=`")),
            _ if self.is_at(Kind::End) => Ok(()),
            _ => Err(self.unexpected("the end of the query")),
        }
    }

    fn column(&mut self) -> Parse<Column> {
        if self.take("*") {
            return Ok(Column::All);
        }
        if self.word(self.next).eq_ignore_ascii_case("DISTINCT") && self.name_at(self.next + 1).is_some() {
            return Err(self.error("there is no SELECT DISTINCT; use GROUP BY"));
        }
        let (start, value) = (self.next, self.expression()?);
        let name = if self.take(Keyword::As) {
            self.name("a name for the column")?
        } else if matches!(value, Expr::Slot(_)) && self.word(start).eq_ignore_ascii_case("TIMESERIES_FORECAST") {
            let comma = (start..self.next).rfind(|&at| self.word(at) == ",").unwrap_or(self.next);
            self.title(start..comma) + ")"
        } else {
            self.title(start..self.next)
        };
        Ok(Column::Named { name, value })
    }

    /// The name of a column without an alias: its text, with functions in capitals and no blanks at brackets.
    fn title(&self, tokens: Range<usize>) -> String {
        let mut title = String::new();
        for at in tokens.clone() {
            let is_apart = at > tokens.start && self.tokens[at - 1].span.end < self.tokens[at].span.start;
            if is_apart && !title.ends_with(['(', '[']) && !matches!(self.word(at), "(" | ")" | "[" | "]" | ",") {
                title.push(' ');
            }
            match self.name_at(at) {
                Some(name) if self.word(at + 1) == "(" => title += &name.to_ascii_uppercase(),
                name => title += name.unwrap_or(self.word(at)),
            }
        }
        title
    }

    fn source(&mut self) -> Parse<Source> {
        if self.dialect == Dialect::Command && !self.is_at(Keyword::From) {
            return Ok(Source::Given);
        }
        self.expect(Keyword::From, "a comma or FROM")?;
        if self.dialect == Dialect::Processor {
            self.expect(Keyword::Stream, "STREAM")?;
            // A stream's name means nothing to a processor.
            self.take(Kind::Name);
            return Ok(Source::Given);
        }
        if self.is_followed_by(":") && self.take_word("TAG") && self.take(":") {
            let pattern = self.text("a pattern")?;
            if self.dialect == Dialect::Command && pattern != "*" {
                self.warn("FROM has no effect here: every record is read, whatever its tag");
            }
            Ok(Source::Tag(pattern))
        } else if self.is_followed_by(":") && self.take(Keyword::Stream) && self.take(":") {
            self.name("the name of an input or a stream").map(Source::Stream)
        } else if self.dialect == Dialect::Command && self.word(self.next).contains(['.', '/']) {
            Err(self.error("files are named after the query, which needs no FROM"))
        } else if self.dialect == Dialect::Command && (self.take(Keyword::Stream) || self.take(Kind::Name)) {
            Ok(Source::Given)
        } else {
            Err(self.unexpected("STREAM:name or TAG:'pattern'"))
        }
    }

    fn window(&mut self) -> Parse<Window> {
        let hops = self.take_word("HOPPING");
        if !hops && !self.take_word("TUMBLING") {
            return Err(self.unexpected("TUMBLING or HOPPING"));
        }
        self.expect("(", "`(`")?;
        let size = self.duration()?;
        let mut window = Window { size, step: size };
        if hops {
            self.expect(",", "a comma and ADVANCE BY")?;
            ["ADVANCE", "BY"].into_iter().try_for_each(|word| self.expect_word(word))?;
            window.step = self.duration()?;
        }
        if window.step > size {
            return Err(self.error_at(self.next - 2, "a window can't advance further than its size"));
        } else if size / window.pane() > MAX_PANES {
            return Err(self.error_at(self.next - 2, format!("this cuts a window into more than {MAX_PANES} parts")));
        }
        self.expect(")", "`)`").map(|()| window)
    }

    fn duration(&mut self) -> Parse<i64> {
        let count = i64::try_from(self.whole_number()?).unwrap_or(i64::MAX);
        let unit = UNITS.iter().find(|(unit, _)| self.take_word(unit) || self.take_word(&format!("{unit}S")));
        let seconds = count.saturating_mul(unit.ok_or_else(|| self.unexpected("SECOND, MINUTE, HOUR or DAY"))?.1);
        if !(1..=MAX_DAYS * 86_400).contains(&seconds) {
            return Err(self.error_at(self.next - 2, format!("this must be from 1 second to {MAX_DAYS} days")));
        }
        Ok(seconds)
    }

    fn whole_number(&mut self) -> Parse<u64> {
        let Kind::Literal(Literal::Int(number)) = self.token().kind else {
            return Err(self.unexpected("a whole number"));
        };
        self.next += 1;
        Ok(u64::try_from(number).unwrap_or(u64::MAX))
    }
}
