//! The C interface between Fluent Bit and its Go plugins.
//!
//! A library runs in this process with all its rights, so every call rests on one promise that can't be checked: a
//! symbol named `FLBPlugin...` has the signature and the manners that the interface gives it. On our side:
//! - Each release of the SDK knows a prefix of the structs below. Those that it writes to end in zeroed spare room.
//! - Whatever a plugin may keep a pointer to is never freed, and a library is never closed: Go can't be unloaded.
//! - Go's `int` results are read as C's, which is their lower half.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};

use libloading::os::unix::{Library as Handle, RTLD_LAZY, RTLD_LOCAL};
use skidway_plugin::{Context, Level, Log, Result, anyhow, bail, ensure};

use crate::settings::Settings;

pub const FLB_OK: c_int = 1;
pub const FLB_RETRY: c_int = 2;
const FAILED: c_int = -1;
const PROXY_GO: c_int = 11;
const EVENT_LOGS: c_int = 1;

type Opaque = *mut c_void;
type Register = unsafe extern "C" fn(*mut Definition) -> c_int;
type WithPointer = unsafe extern "C" fn(Opaque) -> c_int;
type WithFlag = unsafe extern "C" fn(c_int) -> c_int;
type Bare = unsafe extern "C" fn() -> c_int;

#[repr(C)]
struct Definition {
    role: c_int,
    proxy: c_int,
    flags: c_int,
    name: *const c_char,
    description: *const c_char,
    event_type: c_int,
    spare: [usize; 16],
}

#[repr(C)]
struct Api {
    get_property: [unsafe extern "C" fn(*const c_char, &Settings) -> *const c_char; 2],
    get_metrics: [extern "C" fn(Opaque) -> Opaque; 2],
    log_print: unsafe extern "C" fn(c_int, *const c_char, c_int, *const c_char),
    log_check: [extern "C" fn(&Settings, c_int) -> c_int; 2],
}

/// Each function is there once for outputs and once for inputs.
static API: Api =
    Api { get_property: [get_property; 2], get_metrics: [no_metrics; 2], log_print, log_check: [log_check; 2] };

/// An output keeps its context in the first slot. An input's is in either, depending on its SDK.
type ContextSlots = [AtomicPtr<c_void>; 4];

/// What `FLBPluginInit` is given.
#[repr(C)]
struct Handshake {
    name: *const c_char,
    api: &'static Api,
    instance: &'static Settings,
    context: &'static ContextSlots,
    spare: [usize; 16],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Input,
    Output,
}

pub struct Library {
    pub name: String,
    pub description: String,
    pub role: Role,
    pub takes_logs: bool,
    handle: &'static Handle,
    init: WithPointer,
    definition: AtomicPtr<Definition>,
    live_instances: AtomicUsize,
}

impl Library {
    /// Lets the library register itself. `None` if it is one of those `known`.
    pub fn open<'a>(path: &Path, mut known: impl Iterator<Item = &'a Library>) -> Result<Option<Library>> {
        // SAFETY: this runs the library's initialisers, which is what the user has asked for.
        let handle = unsafe { Handle::open(Some(path), RTLD_LAZY | RTLD_LOCAL) }.map_err(|error| {
            if path.exists() { anyhow!("it is no usable shared library: {error}") } else { anyhow!("{error}") }
        })?;
        let handle: &Handle = Box::leak(Box::new(handle));
        let register: Register =
            symbol(handle, "FLBPluginRegister").context("it lacks the symbol FLBPluginRegister")?;
        let init: WithPointer = symbol(handle, "FLBPluginInit").context("it lacks the symbol FLBPluginInit")?;
        if known.any(|library| std::ptr::fn_addr_eq(library.init, init)) {
            return Ok(None);
        }
        let (name, description, spare) = (null(), null(), [0; 16]);
        let definition = Definition { role: 0, proxy: 0, flags: 0, name, description, event_type: 0, spare };
        let definition = Box::leak(Box::new(definition));
        let prepare = symbol::<WithFlag>(handle, "FLBPluginPreRegister");
        // SAFETY: the promise; the definition is never freed.
        let refused = enter(|| unsafe { prepare.is_some_and(|it| it(0) == FAILED) || register(definition) == FAILED });
        ensure!(!refused, "its registration failed");
        // SAFETY: both are still null, or strings that the plugin has set.
        let (name, description) = unsafe { (text(definition.name), text(definition.description)) };
        ensure!(definition.proxy == PROXY_GO && !name.is_empty(), "FLBPluginRegister has registered no Go plugin");
        let (role, needed) = match definition.role {
            1 => (Role::Input, "FLBPluginInputCallback"),
            2 => (Role::Output, "FLBPluginFlush"),
            _ => bail!("it is neither an input nor an output"),
        };
        let takes_logs = definition.event_type == 0 || definition.event_type & EVENT_LOGS != 0;
        let (definition, live_instances) = (AtomicPtr::new(definition), AtomicUsize::new(0));
        let library = Library { name, description, role, takes_logs, handle, init, definition, live_instances };
        ensure!(
            library.has(needed) || library.has(&format!("{needed}Ctx")),
            "it lacks the symbol {needed} or {needed}Ctx"
        );
        Ok(Some(library))
    }

    pub fn has(&self, name: &str) -> bool {
        symbol::<Bare>(self.handle, name).is_some()
    }

    pub fn initialise(&'static self, settings: Settings) -> Result<Instance> {
        let slots: &ContextSlots = Box::leak(Box::default());
        let name = format!("{}\0", self.name).leak().as_ptr().cast();
        let instance = Box::leak(Box::new(settings));
        let handshake = Box::new(Handshake { name, api: &API, instance, context: slots, spare: [0; 16] });
        OUR_HANDLERS.get_or_init(our_handlers);
        // SAFETY: the promise; nothing that the handshake leads to is ever freed.
        let result = enter(|| unsafe { (self.init)(Box::into_raw(handshake).cast()) });
        ensure!(result > 0, "the plugin `{}` failed to initialise", self.name);
        self.live_instances.fetch_add(1, SeqCst);
        let instance = Instance { library: self, slots };
        instance.announce("FLBPluginInputPreRun", "FLBPluginOutputPreRun");
        Ok(instance)
    }
}

/// A use of a plugin whose `FLBPluginInit` has succeeded.
#[derive(Clone, Copy)]
pub struct Instance {
    library: &'static Library,
    slots: &'static ContextSlots,
}

impl Instance {
    /// `tag` ends with a NUL.
    pub fn flush(self, chunk: &mut [u8], tag: &mut [u8]) -> c_int {
        type Flush = unsafe extern "C" fn(*mut u8, usize, *mut u8) -> c_int;
        type FlushCtx = unsafe extern "C" fn(Opaque, *mut u8, usize, *mut u8) -> c_int;
        assert_eq!(tag.last(), Some(&0));
        let (data, size, tag) = (chunk.as_mut_ptr(), chunk.len(), tag.as_mut_ptr());
        // SAFETY: the promise; both buffers are the plugin's alone until the call returns.
        enter(|| unsafe {
            match self.symbol::<FlushCtx>("FLBPluginFlushCtx") {
                Some(flush) => flush(self.context(), data, size, tag),
                None => self.symbol::<Flush>("FLBPluginFlush").map_or(FAILED, |flush| flush(data, size, tag)),
            }
        })
    }

    /// Asks an input for records, and lends them to `take` before the plugin cleans them up.
    pub fn collect(self, take: impl FnOnce(&[u8])) -> Result<()> {
        type Collect = unsafe extern "C" fn(&mut Opaque, &mut usize) -> c_int;
        type CollectCtx = unsafe extern "C" fn(Opaque, &mut Opaque, &mut usize) -> c_int;
        let (mut data, mut size) = (null_mut(), 0);
        // SAFETY: the promise.
        let result = enter(|| unsafe {
            match self.symbol::<CollectCtx>("FLBPluginInputCallbackCtx") {
                Some(collect) => collect(self.context(), &mut data, &mut size),
                None => self.symbol::<Collect>("FLBPluginInputCallback").map_or(FAILED, |it| it(&mut data, &mut size)),
            }
        });
        if size > 0 {
            ensure!(result != FAILED, "the plugin's callback failed");
            ensure!(!data.is_null() && isize::try_from(size).is_ok(), "the plugin's callback gave a size without data");
            // SAFETY: the plugin has given this many bytes, and leaves them alone until the clean-up.
            take(unsafe { std::slice::from_raw_parts(data.cast(), size) });
            self.clean_up(data);
        }
        Ok(())
    }

    fn clean_up(self, data: Opaque) {
        type CleanUpCtx = unsafe extern "C" fn(Opaque, Opaque) -> c_int;
        // SAFETY: the promise, by which a plugin without a clean-up of its own has the data from `malloc`.
        enter(|| unsafe {
            if let Some(clean_up) = self.symbol::<CleanUpCtx>("FLBPluginInputCleanupCallbackCtx") {
                clean_up(self.context(), data);
            } else if let Some(clean_up) = self.symbol::<WithPointer>("FLBPluginInputCleanupCallback") {
                clean_up(data);
            } else {
                libc::free(data);
            }
        });
    }

    pub fn set_paused(self, is_paused: bool) {
        let name = if is_paused { "FLBPluginInputPause" } else { "FLBPluginInputResume" };
        // SAFETY: the promise.
        enter(|| self.symbol::<unsafe extern "C" fn()>(name).map(|tell| unsafe { tell() }));
    }

    /// The last call to this instance. With its last instance, the library is unregistered.
    pub fn exit(self) {
        self.announce("FLBPluginInputPreExit", "FLBPluginOutputPreExit");
        // SAFETY: the promise.
        enter(|| unsafe {
            match self.symbol::<WithPointer>("FLBPluginExitCtx").filter(|_| self.library.role == Role::Output) {
                Some(exit) => Some(exit(self.context())),
                None => self.symbol::<Bare>("FLBPluginExit").map(|exit| exit()),
            }
        });
        if self.library.live_instances.fetch_sub(1, SeqCst) == 1 {
            let unregister = self.symbol::<unsafe extern "C" fn(*mut Definition)>("FLBPluginUnregister");
            // SAFETY: the promise; what it frees of the definition was copied at the registration.
            enter(|| unregister.map(|unregister| unsafe { unregister(self.library.definition.load(SeqCst)) }));
        }
    }

    /// Calls an optional hook, whose argument says that this is no hot reload.
    fn announce(self, of_inputs: &str, of_outputs: &str) {
        let name = if self.library.role == Role::Input { of_inputs } else { of_outputs };
        // SAFETY: the promise; a result, if it has one, goes unread.
        enter(|| self.symbol::<unsafe extern "C" fn(c_int)>(name).map(|hook| unsafe { hook(0) }));
    }

    fn context(self) -> Opaque {
        self.slots[..2].iter().map(|slot| slot.load(SeqCst)).rfind(|context| !context.is_null()).unwrap_or(null_mut())
    }

    fn symbol<F: Copy>(self, name: &str) -> Option<F> {
        symbol(self.library.handle, name)
    }
}

/// `F` is the type of a function.
fn symbol<F: Copy>(handle: &'static Handle, name: &str) -> Option<F> {
    // SAFETY: `F` is unsafe to call, and stays valid as the library is never closed.
    unsafe { handle.get::<F>(name.as_bytes()) }.ok().map(|function| *function)
}

/// # Safety
/// `string` is null or ends with a NUL.
unsafe fn text(string: *const c_char) -> String {
    // SAFETY: the caller's.
    if string.is_null() { String::new() } else { unsafe { CStr::from_ptr(string) }.to_string_lossy().into() }
}

unsafe extern "C" fn get_property(key: *const c_char, settings: &Settings) -> *const c_char {
    // SAFETY: the plugin passes a string.
    settings.get(unsafe { text(key) }.as_bytes()).map_or(null(), CStr::as_ptr)
}

extern "C" fn no_metrics(_instance: Opaque) -> Opaque {
    null_mut()
}

fn level(number: c_int) -> Level {
    [Level::Error, Level::Warn, Level::Info, Level::Debug, Level::Trace][number.clamp(1, 5) as usize - 1]
}

extern "C" fn log_check(settings: &Settings, number: c_int) -> c_int {
    settings.log.enabled(level(number)).into()
}

/// In C it is variadic. Go can't pass such arguments, and Linux's calling conventions let them go unread.
unsafe extern "C" fn log_print(number: c_int, _file: *const c_char, _line: c_int, message: *const c_char) {
    // SAFETY: the plugin passes a string.
    let (log, message) = (Log::new("plugin", Level::Debug), unsafe { text(message) });
    match level(number) {
        Level::Error => log.error(message),
        Level::Warn => log.warn(message),
        Level::Info => log.info(message),
        _ => log.debug(message),
    }
}

/// The handlers of the signals that the engine watches, as they were before the first plugin started.
static OUR_HANDLERS: OnceLock<[(c_int, libc::sigaction); 5]> = OnceLock::new();

fn our_handlers() -> [(c_int, libc::sigaction); 5] {
    let handlers = [libc::SIGTERM, libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGXFSZ].map(|signal| {
        // SAFETY: zeroes are a valid `sigaction`, and the call only fills it in.
        let mut action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, null(), &mut action);
            action
        };
        // A signal may land on one of Go's threads, and a goroutine's stack has no room for a handler.
        action.sa_flags |= libc::SA_ONSTACK;
        (signal, action)
    });
    install(&handlers);
    handlers
}

fn install(handlers: &[(c_int, libc::sigaction)]) {
    for (signal, action) in handlers {
        // SAFETY: it is a handler that this signal had, and those are never unloaded.
        unsafe { libc::sigaction(*signal, action, null_mut()) };
    }
}

/// Makes a call into a plugin, and takes back any of our signals that it has claimed with `signal.Notify`.
fn enter<T>(call: impl FnOnce() -> T) -> T {
    thread_local!(static HAS_ENTERED: Cell<bool> = const { Cell::new(false) });
    // Go would use the signal stack that Rust gives a thread, which is too small for it. With none, it brings its own.
    // Only once: since 1.21, Go sets its stack up at a thread's first call, and dies of a signal if it is gone later.
    if !HAS_ENTERED.replace(true) {
        let none = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: no handler is running on this thread. A stack overflow still ends the process, with no message.
        unsafe { libc::sigaltstack(&none, null_mut()) };
    }
    let result = call();
    install(OUR_HANDLERS.get().map_or(&[], |handlers| handlers));
    result
}
