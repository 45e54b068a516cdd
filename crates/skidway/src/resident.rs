//! Keeps the process small while it runs.

use std::ffi::{c_int, c_void};

/// Unmaps the program's own code and constants. Most of what was touched so far served only to load the program and
/// its config. The pages that the run needs come back from the page cache as it touches them.
pub fn shed_startup_pages() {
    // SAFETY: the callback has the signature that the C library expects, and uses no data.
    unsafe { libc::dl_iterate_phdr(Some(shed), std::ptr::null_mut()) };
}

/// The first object is the program itself, so this ends the walk there.
unsafe extern "C" fn shed(object: *mut libc::dl_phdr_info, _size: usize, _data: *mut c_void) -> c_int {
    // SAFETY: the C library passes a valid description, with that many headers.
    let (base, headers) =
        unsafe { ((*object).dlpi_addr, std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into())) };
    let page = rustix::param::page_size();
    for segment in headers.iter().filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0) {
        let start = (base + segment.p_vaddr) as usize;
        let (first, end) = (start.next_multiple_of(page), (start + segment.p_filesz as usize) / page * page);
        // SAFETY: these pages lie wholly in a segment that is mapped from the file and never written, so they read
        // the same when they come back.
        unsafe { libc::madvise(first as *mut c_void, end.saturating_sub(first), libc::MADV_DONTNEED) };
    }
    1
}
