//! Faults that a library's ELF header shows, and that the system's loader would crash on or misname.

use std::env::consts::ARCH;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use skidway_plugin::{Result, bail, ensure};

const LITTLE_ENDIAN_64_BIT: &[u8] = b"\x7fELF\x02\x01";
const PROCESSORS: [(u64, &str); 2] = [(62, "x86_64"), (183, "aarch64")];

/// A file of another kind, or one that can't be read, is left for the loader to judge.
pub(crate) fn check(library: &Path) -> Result<()> {
    let mut header = [0; 64];
    let is_read = File::open(library).and_then(|mut file| file.read_exact(&mut header)).is_ok();
    if !is_read || !header.starts_with(LITTLE_ENDIAN_64_BIT) {
        return Ok(());
    }
    let field = |at: usize, size: usize| header[at..][..size].iter().rfold(0, |sum, byte| sum << 8 | u64::from(*byte));
    let (machine, sections_at, section_size, sections) = (field(18, 2), field(40, 8), field(58, 2), field(60, 2));
    if let Some((_, processor)) = PROCESSORS.iter().find(|(code, name)| *code == machine && *name != ARCH) {
        bail!("it was built for {processor}, and this machine is {ARCH}");
    }
    // Linkers put the table of sections last.
    let (size, whole) = (library.metadata()?.len(), sections_at.saturating_add(section_size * sections));
    ensure!(size >= whole, "the file is cut short: it has {size} of at least {whole} bytes");
    Ok(())
}
