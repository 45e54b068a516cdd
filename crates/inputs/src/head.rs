//! The `head` input.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use skidway_options::{Options, Reported, Size, options};
use skidway_plugin::{Build, Context, Input, InputPlugin, Result};

use crate::interval::{Gauge, IntervalOptions, Sample, sampled};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "head",
    help: "Reads the start of a file at each interval, up to 16 MiB of it.",
    options: &[HeadOptions::TABLE, IntervalOptions::TABLE],
    build,
};

const MAX_BYTES: usize = 16 << 20;
const MAX_SPLIT_LINES: usize = 100_000;

options! {
    struct HeadOptions {
        /// The file to read.
        "file" => file: PathBuf,
        /// The key of the text.
        "key" => key: String = "head",
        /// How many bytes to read, unless lines are read.
        "buf_size" => size: Size = "256",
        /// How many whole lines to read, in place of `buf_size` bytes.
        "lines" => lines: i32 = "0",
        /// Whether each line gets a key of its own: `line0`, `line1` and so on. It reads ten, unless `lines` is set.
        "split_line" => split: bool = "false",
        /// Whether to add the name of the file under `path`.
        "add_path" => add_path: bool = "false",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, interval) = (build.options::<HeadOptions>(), build.options());
    let HeadOptions { file, key, size, lines, split, add_path } = options?;
    let amount = match (split, lines.max(0) as usize) {
        (false, 0) if size.0 > MAX_BYTES => return Err(build.error_at("buf_size", "`buf_size` is above 16 MiB")),
        (false, 0) => Amount::Bytes(size.0),
        (false, lines) => Amount::Lines(lines),
        (true, 0) => Amount::SplitLines(10),
        (true, lines @ ..=MAX_SPLIT_LINES) => Amount::SplitLines(lines),
        (true, _) => return Err(build.error_at("lines", format!("`split_line` takes up to {MAX_SPLIT_LINES} lines"))),
    };
    Ok(sampled(build, &interval?, Head { file, key, amount, add_path }))
}

#[derive(Clone, Copy)]
enum Amount {
    Bytes(usize),
    Lines(usize),
    SplitLines(usize),
}

struct Head {
    file: PathBuf,
    key: String,
    amount: Amount,
    add_path: bool,
}

impl Head {
    fn read(&self) -> io::Result<Vec<u8>> {
        let (file, mut text) = (File::open(&self.file)?, Vec::new());
        match self.amount {
            Amount::Bytes(count) => _ = file.take(count as u64).read_to_end(&mut text)?,
            Amount::Lines(mut count) | Amount::SplitLines(mut count) => {
                let mut reader = BufReader::new(file.take(MAX_BYTES as u64 + 1));
                while count > 0 && reader.read_until(b'\n', &mut text)? > 0 {
                    count -= 1;
                }
            }
        }
        if text.len() > MAX_BYTES { Err(io::Error::other("its lines are longer than 16 MiB")) } else { Ok(text) }
    }

    fn add_path(&self, record: &mut Sample<'_>) {
        if self.add_path {
            record.text("path", self.file.as_os_str().as_bytes());
        }
    }
}

impl Gauge for Head {
    fn sample(&mut self, record: &mut Sample<'_>, _span: Duration) -> Result<()> {
        let text = self.read().with_context(|| format!("can't read {}", self.file.display()))?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        if let Amount::SplitLines(count) = self.amount {
            self.add_path(record);
            let mut lines = text.split(|&byte| byte == b'\n');
            for number in 0..count {
                let line = lines.next().unwrap_or_default();
                record.text(&format!("line{number}"), line.strip_suffix(b"\r").unwrap_or(line));
            }
        } else {
            record.text(&self.key, text);
            self.add_path(record);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::build;

    use super::*;

    #[test]
    fn a_line_is_read_whole_up_to_the_limit() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let head = Head { file: file.path().into(), key: "head".into(), amount: Amount::Lines(1), add_path: false };
        file.as_file().set_len(MAX_BYTES as u64).unwrap();
        assert_eq!(head.read().unwrap().len(), MAX_BYTES);
        file.as_file().set_len(1 << 40).unwrap();
        assert!(head.read().unwrap_err().to_string().contains("16 MiB"));
    }

    #[test]
    fn amounts_past_the_limits_are_refused() {
        for (options, message) in [("buf_size 1G", "above 16 MiB"), ("split_line on\nlines 100001", "up to 100000")] {
            assert!(build(&PLUGIN, &format!("file f\n{options}")).err().unwrap().contains(message));
        }
    }
}
