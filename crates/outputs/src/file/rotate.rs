//! Setting a full file aside.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use skidway_plugin::{Context, Result};

#[derive(Clone, Copy)]
pub struct Rotation {
    pub size: u64,
    pub keep: usize,
    pub gzip: bool,
}

impl Rotation {
    /// Rotates the file if it is full. No record is lost if a step fails.
    pub fn apply(self, path: &Path) -> Result<()> {
        if !fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() >= self.size) {
            return Ok(());
        }
        let now = jiff::Zoned::now();
        let copy = path.with_added_extension(format!("{}_{:08x}", now.strftime("%Y%m%d_%H%M%S"), fastrand::u32(..)));
        fs::rename(path, &copy).context("can't rename it")?;
        // Making room comes first, since compressing fails on a full disk.
        let removed = self.remove_oldest(path).context("can't remove its old copies");
        if self.gzip {
            compress(&copy).context("can't compress its copy")?;
        }
        removed
    }

    fn remove_oldest(self, path: &Path) -> io::Result<()> {
        let name = path.file_name().unwrap_or_default().as_bytes();
        let mut copies = Vec::<(_, PathBuf)>::new();
        for entry in fs::read_dir(Path::new(".").join(path).with_file_name(""))? {
            let entry = entry?;
            if entry.file_name().as_bytes().strip_prefix(name).is_some_and(is_copy_suffix) && entry.path().is_file() {
                copies.push((entry.metadata()?.modified()?, entry.path()));
            }
        }
        copies.sort();
        copies.iter().rev().skip(self.keep).try_for_each(|(_, copy)| fs::remove_file(copy))
    }
}

/// `.YYYYMMDD_HHMMSS`, then perhaps `_` and eight hex digits, then perhaps `.gz`.
fn is_copy_suffix(suffix: &[u8]) -> bool {
    const SHAPE: &[u8] = b".99999999_999999_ffffffff";
    let suffix = suffix.strip_suffix(b".gz").unwrap_or(suffix);
    let fits = |(byte, shape): (&u8, &u8)| match shape {
        b'9' => byte.is_ascii_digit(),
        b'f' => byte.is_ascii_hexdigit(),
        _ => byte == shape,
    };
    [".YYYYMMDD_HHMMSS".len(), SHAPE.len()].contains(&suffix.len()) && suffix.iter().zip(SHAPE).all(fits)
}

/// The original goes only once the compressed file is safe on disk.
fn compress(original: &Path) -> io::Result<()> {
    let packed = original.with_added_extension("gz");
    let mut source = File::open(original)?;
    let metadata = source.metadata()?;
    let target = File::options().write(true).create_new(true).mode(metadata.permissions().mode()).open(&packed)?;
    let mut encoder = GzEncoder::new(target, Compression::default());
    let written = io::copy(&mut source, &mut encoder).and_then(|_| {
        let target = encoder.finish()?;
        target.set_modified(metadata.modified()?)?;
        target.sync_all()
    });
    let removed = fs::remove_file(if written.is_ok() { original } else { &packed });
    written.and(removed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_rotation_makes_count_as_copies() {
        for suffix in [".20240301_100000", ".20240301_100000.gz", ".20240301_100000_0123abcd.gz"] {
            assert!(is_copy_suffix(suffix.as_bytes()), "{suffix}");
        }
        for suffix in ["", ".gz", ".1", "2.20240301_100000", ".20240301_100000_keepthis", ".20240301_100000.bak"] {
            assert!(!is_copy_suffix(suffix.as_bytes()), "{suffix}");
        }
    }
}
