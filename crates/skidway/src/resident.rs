//! Keeps the process small while it runs.

use std::ffi::c_void;
use std::ops::Range;
use std::time::Duration;
use std::{env, fs, thread};

/// By then the plugins have started too.
const START_IS_OVER: Duration = Duration::from_millis(500);

/// Most of the program's pages that a start touches are not needed again. Unmapped, they are the first that the kernel
/// takes back; those that the run needs return from the page cache.
pub fn shed_startup_pages() {
    unmap_program();
    let _ = thread::Builder::new().spawn(|| {
        thread::sleep(START_IS_OVER);
        unmap_program();
    });
}

fn unmap_program() {
    let (Ok(mappings), Ok(program)) = (fs::read_to_string("/proc/self/smaps"), env::current_exe()) else { return };
    for Range { start, end } in unchanged_ranges(&mappings, &program.to_string_lossy()) {
        // SAFETY: the range maps the program's file for good, and none of its pages differs from the file or can be
        // written. So they read the same when they come back.
        unsafe { libc::madvise(start as *mut c_void, end - start, libc::MADV_DONTNEED) };
    }
}

/// The read-only mappings of this file that have no page of their own, as relocations and breakpoints make.
fn unchanged_ranges(smaps: &str, file: &str) -> Vec<Range<usize>> {
    let range = |mapping: &str| {
        let heading = mapping.lines().find(|line| line.ends_with(file))?;
        let (addresses, rights) = heading.split_once(' ')?;
        let has_none = |what| mapping.lines().any(|line| line.split_whitespace().eq([what, "0", "kB"]));
        let (start, end) = addresses.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        (rights.starts_with("r-") && has_none("Anonymous:") && has_none("Swap:")).then_some(range)
    };
    // That line is the last of each mapping.
    smaps.split("VmFlags:").filter_map(range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_among_them_and_relocated_data_is_not() {
        static RELOCATED: [&str; 1] = ["a pointer"];
        let (smaps, program) = (fs::read_to_string("/proc/self/smaps").unwrap(), env::current_exe().unwrap());
        let ranges = unchanged_ranges(&smaps, program.to_str().unwrap());
        let is_among = |address: usize| ranges.iter().any(|range| range.contains(&address));
        assert!(is_among((unmap_program as *const ()).addr()));
        assert!(!is_among((&raw const RELOCATED).addr()));
    }
}
