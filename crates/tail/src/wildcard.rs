//! Shell wildcards, matched by the C library so that they mean what they mean to the shell.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;

#[derive(Clone, Debug)]
pub struct Wildcard(CString);

impl Wildcard {
    pub fn new(pattern: &str) -> Result<Self, String> {
        CString::new(pattern).map(Self).map_err(|_| "a pattern can't hold a NUL byte".into())
    }

    /// Matches one name in a folder. Only a dot matches a leading dot.
    pub fn matches_name(&self, name: &OsStr) -> bool {
        self.matches(name, libc::FNM_PERIOD)
    }

    /// Matches a whole path. `*` spans folders.
    pub fn matches_path(&self, path: &OsStr) -> bool {
        self.matches(path, 0)
    }

    fn matches(&self, text: &OsStr, flags: libc::c_int) -> bool {
        // SAFETY: both pointers are to NUL-terminated strings that outlive the call.
        CString::new(text.as_bytes())
            .is_ok_and(|text| unsafe { libc::fnmatch(self.0.as_ptr(), text.as_ptr(), flags) } == 0)
    }
}
