//! Keeps the process small while it runs.

use std::ffi::{c_int, c_void};
use std::thread;
use std::time::Duration;

/// By then the plugins have started too.
const START_IS_OVER: Duration = Duration::from_millis(500);

/// Most of the program's pages that a start touches are not needed again.
pub fn shed_startup_pages() {
    unmap_program();
    let _ = thread::Builder::new().spawn(|| {
        thread::sleep(START_IS_OVER);
        unmap_program();
    });
}

/// Its code and constants come back from the page cache as the run touches them.
fn unmap_program() {
    // SAFETY: the callback has the signature that the C library expects, and uses no data.
    unsafe { libc::dl_iterate_phdr(Some(shed), std::ptr::null_mut()) };
}

/// The first object is the program itself, so this ends the walk there.
unsafe extern "C" fn shed(object: *mut libc::dl_phdr_info, _size: usize, _data: *mut c_void) -> c_int {
    // SAFETY: the C library passes a valid description, with that many headers.
    let (base, headers) =
        unsafe { ((*object).dlpi_addr, std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into())) };
    // SAFETY: the call takes no pointers.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    for segment in headers.iter().filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0) {
        let start = (base + segment.p_vaddr) as usize;
        let (first, end) = (start.next_multiple_of(page), (start + segment.p_filesz as usize) / page * page);
        // SAFETY: these pages lie wholly in a segment that is mapped from the file and never written, so they read
        // the same when they come back.
        unsafe { libc::madvise(first as *mut c_void, end.saturating_sub(first), libc::MADV_DONTNEED) };
    }
    1
}
