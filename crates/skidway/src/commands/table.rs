//! The results of `skidway sql`: JSON lines, or a table.

use std::collections::HashMap;
use std::io;

use skidway_record::json::Writer;
use skidway_record::{Batch, Record, Store, Value};
use skidway_sql::ast::{Column, Select};
use unicode_width::UnicodeWidthStr;

use super::printer::{Format, Printer, time_text};

/// A table is laid out this many rows at a time, and starts again with its heading.
const PAGE: usize = 1000;
/// A longer value doesn't widen its column.
const MAX_WIDTH: usize = 60;

pub struct Results {
    printer: Printer,
    rows_left: u64,
    /// Whether each row starts with the end of its window.
    has_date: bool,
    /// The columns that every page has.
    selected: Vec<String>,
    page: Vec<Vec<(String, String)>>,
}

impl Results {
    pub fn new(select: &Select, format: Option<Format>) -> Results {
        let name = |column: &Column| if let Column::Named { name, .. } = column { Some(name.clone()) } else { None };
        let mut selected: Vec<_> = select.columns.iter().map_while(name).collect();
        let has_date = select.window.is_some() && !selected.iter().any(|name| name == "date");
        selected.splice(..0, has_date.then(|| "date".into()));
        let rows_left = select.limit.unwrap_or(u64::MAX);
        Results { printer: Printer::new(format), rows_left, has_date, selected, page: Vec::new() }
    }

    pub fn has_unprinted(&self) -> bool {
        !self.page.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.rows_left == 0
    }

    pub fn add(&mut self, Batch { mut store, records, .. }: Batch) -> io::Result<()> {
        let (date, mut text) = (store.add_text("date"), Vec::new());
        for Record { time, mut body, .. } in records.into_iter().take(self.rows_left.try_into().unwrap_or(usize::MAX)) {
            self.rows_left -= 1;
            let is_table = self.printer.format == Format::Text;
            if self.has_date {
                let end = if is_table { store.add_str(time_text(time)) } else { Value::Float(time.as_f64()) };
                store.insert(&mut body, 0, date, end);
            }
            if is_table {
                let cells =
                    store.fields(body).iter().map(|it| (cell(&store, Value::Str(it.key)), cell(&store, it.value)));
                self.page.push(cells.collect());
            } else {
                text.clear();
                Writer::UTF8.map(&mut text, &store, body);
                self.printer.line(&String::from_utf8_lossy(&text))?;
            }
            if self.page.len() == PAGE {
                self.print_page()?;
            }
        }
        self.printer.flush()
    }

    /// Shows the rows so far, as no more are coming for the moment.
    pub fn print_page(&mut self) -> io::Result<()> {
        let (page, mut heading) = (std::mem::take(&mut self.page), self.selected.clone());
        let mut places: HashMap<String, usize> = heading.iter().cloned().zip(0..).collect();
        let mut lines: Vec<Vec<String>> = Vec::new();
        for row in page {
            let mut line = Vec::new();
            for (name, text) in row {
                let place = *places.entry(name).or_insert_with_key(|name| {
                    heading.push(name.clone());
                    heading.len() - 1
                });
                line.resize(line.len().max(place + 1), String::new());
                line[place] = text;
            }
            lines.push(line);
        }
        if lines.is_empty() {
            return Ok(());
        }
        lines.insert(0, heading);
        let width = |place| lines.iter().filter_map(|line| line.get(place)).map(|it: &String| it.width()).max();
        let widths: Vec<_> = (0..lines[0].len()).map(|place| width(place).unwrap_or(0).min(MAX_WIDTH)).collect();
        lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        for line in lines {
            let pad = |(text, width): (&String, &usize)| format!("{text}{:1$}", "", width.saturating_sub(text.width()));
            let cells: Vec<_> = line.iter().zip(&widths).map(pad).collect();
            self.printer.line(cells.join("  ").trim_end())?;
        }
        self.printer.flush()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.print_page()
    }
}

fn cell(store: &Store, value: Value) -> String {
    let mut json = Vec::new();
    let text = store.str(value).unwrap_or_else(|| {
        Writer::UTF8.value(&mut json, store, value);
        &json
    });
    String::from_utf8_lossy(text).into_owned()
}
