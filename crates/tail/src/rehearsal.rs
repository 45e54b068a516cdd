//! Given lines in place of a file, for `skidway test`.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use skidway_record::{Batch, Store};

use crate::lines::{LineRules, Lines, Splitter};
use crate::spec::Spec;
use crate::window::Window;

/// The records of a finished file that has this path and these lines.
pub fn records(spec: &Spec, lines: &[String], path: &Path) -> Result<Batch> {
    let tag = spec.tag.tag_of(path).with_context(|| format!("`tag_regex` doesn't match {}", path.display()))?;
    let mut window = Window { bytes: lines.iter().flat_map(|line| line.bytes().chain(*b"\n")).collect(), start: 0 };
    let (mut found, rules) = (Lines::default(), LineRules { encoding: encoding_rs::UTF_8, ..spec.rules });
    let mut splitter = Splitter::new(rules, 0);
    let mut batch = Batch::with_store(tag, Store::from_block(splitter.split(&mut window, true, &mut found)));
    let mut decoder = (spec.records)(path.as_os_str().as_bytes());
    decoder.decode(&mut batch, &mut found.in_store());
    decoder.flush_all(&mut batch, splitter.line_start());
    Ok(batch)
}
