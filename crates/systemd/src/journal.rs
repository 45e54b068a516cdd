//! libsystemd's journal reader. It is loaded when first needed, so that the binary starts without it.
//!
//! Every call here passes a handle that is open, as `Journal` alone makes and closes them, from the thread that opened
//! it, as `Journal` isn't `Send`. The signatures are those of `sd-journal.h`.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::time::Duration;

use libloading::Library;
use rustix::time::{ClockId, clock_gettime};
use skidway_plugin::{Result, anyhow};
use skidway_record::Time;

const LIBRARY: &str = "libsystemd.so.0";
const LOCAL_ONLY: c_int = 1;

type Handle = *mut c_void;

macro_rules! api {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)+) => {
        pub struct Api {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
            _library: Library,
        }

        impl Api {
            fn load(name: &str) -> Result<Api, libloading::Error> {
                // SAFETY: loading libsystemd runs nothing of note, and the functions are kept with their library.
                unsafe {
                    let library = Library::new(name)?;
                    Ok(Api {
                        $($name: *library.get(concat!("sd_journal_", stringify!($name)).as_bytes())?,)+
                        _library: library,
                    })
                }
            }
        }
    };
}

api! {
    open(*mut Handle, c_int) -> c_int;
    open_directory(*mut Handle, *const c_char, c_int) -> c_int;
    close(Handle);
    set_data_threshold(Handle, usize) -> c_int;
    add_match(Handle, *const c_void, usize) -> c_int;
    add_disjunction(Handle) -> c_int;
    add_conjunction(Handle) -> c_int;
    seek_head(Handle) -> c_int;
    seek_tail(Handle) -> c_int;
    seek_cursor(Handle, *const c_char) -> c_int;
    test_cursor(Handle, *const c_char) -> c_int;
    get_cursor(Handle, *mut *mut c_char) -> c_int;
    next(Handle) -> c_int;
    previous(Handle) -> c_int;
    get_realtime_usec(Handle, *mut u64) -> c_int;
    get_data(Handle, *const c_char, *mut *const c_void, *mut usize) -> c_int;
    restart_data(Handle);
    enumerate_data(Handle, *mut *const c_void, *mut usize) -> c_int;
    get_fd(Handle) -> c_int;
    get_timeout(Handle, *mut u64) -> c_int;
    process(Handle) -> c_int;
}

impl Api {
    pub fn get() -> Result<&'static Api> {
        static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(|| Api::load(LIBRARY));
        API.as_ref().map_err(|why| {
            anyhow!("reading the journal needs {LIBRARY}, from the package libsystemd0 or systemd-libs: {why}")
        })
    }
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::from_raw_os_error(-result)) } else { Ok(result) }
}

/// Calls a function with the handle and these arguments, and makes an error of a negative result.
macro_rules! call {
    ($journal:ident.$name:ident($($argument:expr),*)) => {
        // SAFETY: see the module. Pointers among the arguments are to values that outlive the call.
        checked(unsafe { ($journal.api.$name)($journal.handle, $($argument),*) })
    };
}

pub struct Journal {
    api: &'static Api,
    handle: Handle,
}

impl Journal {
    /// The journal in this folder, else this machine's. A compressed value is inflated to at least `value_size` bytes.
    pub fn open(api: &'static Api, folder: Option<&Path>, value_size: usize) -> io::Result<Journal> {
        let (mut handle, folder) =
            (null_mut(), folder.map(|path| CString::new(path.as_os_str().as_bytes())).transpose()?);
        // SAFETY: the pointers are to values that outlive the call.
        checked(unsafe {
            match &folder {
                Some(folder) => (api.open_directory)(&mut handle, folder.as_ptr(), 0),
                None => (api.open)(&mut handle, LOCAL_ONLY),
            }
        })?;
        let journal = Journal { api, handle };
        call!(journal.set_data_threshold(value_size)).map(|_| journal)
    }

    /// `FIELD=value`
    pub fn add_match(&mut self, text: &str) -> io::Result<()> {
        call!(self.add_match(text.as_ptr().cast(), text.len())).map(drop)
    }

    pub fn add_or(&mut self) -> io::Result<()> {
        call!(self.add_disjunction()).map(drop)
    }

    pub fn add_and(&mut self) -> io::Result<()> {
        call!(self.add_conjunction()).map(drop)
    }

    pub fn seek_head(&mut self) -> io::Result<()> {
        call!(self.seek_head()).map(drop)
    }

    /// The next entry is the one with this cursor, or else the nearest after it.
    pub fn seek(&mut self, cursor: &str) -> io::Result<()> {
        let cursor = CString::new(cursor)?;
        call!(self.seek_cursor(cursor.as_ptr())).map(drop)
    }

    /// Goes to the last entry, and tells whether there is one.
    pub fn go_to_last(&mut self) -> io::Result<bool> {
        call!(self.seek_tail())?;
        Ok(call!(self.previous())? > 0)
    }

    /// Goes to the next entry, and tells whether there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        Ok(call!(self.next())? > 0)
    }

    pub fn is_at(&mut self, cursor: &str) -> io::Result<bool> {
        let cursor = CString::new(cursor)?;
        Ok(call!(self.test_cursor(cursor.as_ptr()))? > 0)
    }

    pub fn cursor(&mut self) -> io::Result<String> {
        let mut text = null_mut();
        call!(self.get_cursor(&mut text))?;
        // SAFETY: after success it is a C string from `malloc`, which is ours to free.
        unsafe {
            let cursor = CStr::from_ptr(text).to_string_lossy().into_owned();
            libc::free(text.cast());
            Ok(cursor)
        }
    }

    pub fn time(&mut self) -> io::Result<Time> {
        let mut micros = 0;
        call!(self.get_realtime_usec(&mut micros))?;
        Ok(Time::new((micros / 1_000_000) as i64, (micros % 1_000_000) as u32 * 1000))
    }

    /// The value of one field of the present entry.
    pub fn value(&mut self, name: &CStr) -> Option<&[u8]> {
        let (mut data, mut length) = (null(), 0);
        call!(self.get_data(name.as_ptr(), &mut data, &mut length)).ok()?;
        // SAFETY: the bytes stay until the next call, which the borrow rules out.
        unsafe { std::slice::from_raw_parts(data.cast::<u8>(), length) }.get(name.count_bytes() + 1..)
    }

    /// Gives `take` each `FIELD=value` of the present entry.
    pub fn fields(&mut self, mut take: impl FnMut(&[u8])) -> io::Result<()> {
        // SAFETY: see the module.
        unsafe { (self.api.restart_data)(self.handle) };
        let (mut data, mut length) = (null(), 0);
        while call!(self.enumerate_data(&mut data, &mut length))? > 0 {
            // SAFETY: the bytes stay until the next call, which `take` can't make.
            take(unsafe { std::slice::from_raw_parts(data.cast(), length) });
        }
        Ok(())
    }

    /// What becomes readable when files change. Changes count from the first call.
    pub fn changes(&mut self) -> io::Result<BorrowedFd<'_>> {
        let descriptor = call!(self.get_fd())?;
        // SAFETY: the journal keeps it open until it is closed itself.
        Ok(unsafe { BorrowedFd::borrow_raw(descriptor) })
    }

    /// How soon to look again, on a network filesystem, where changes give no event.
    pub fn patience(&mut self) -> io::Result<Option<Duration>> {
        let mut micros = u64::MAX;
        call!(self.get_timeout(&mut micros))?;
        let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
        Ok((micros != u64::MAX).then(|| Duration::from_micros(micros).saturating_sub(now)))
    }

    /// Opens the files that have appeared, and lets go of those that were deleted.
    pub fn take_in_changes(&mut self) -> io::Result<()> {
        call!(self.process()).map(drop)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // SAFETY: see the module.
        unsafe { (self.api.close)(self.handle) };
    }
}
