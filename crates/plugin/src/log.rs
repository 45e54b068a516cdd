use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Mutex, RwLock};
use skidway_options::choice;

choice! {
    #[derive(PartialOrd, Ord)]
    pub enum Level {
        Off = "off",
        Error = "error",
        Warn = "warn" | "warning",
        Info = "info",
        Debug = "debug",
        Trace = "trace",
    }
}

static LOG_FILE: RwLock<Option<(File, Box<Path>)>> = RwLock::new(None);
static LISTENER: RwLock<Option<Listener>> = RwLock::new(None);

type Listener = Box<dyn Fn(Level, &str, &str) + Send + Sync>;

/// Skidway's own diagnostics, under the name of what they are about. They go to standard error or the log file.
#[derive(Clone, Debug)]
pub struct Log(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    name: String,
    level: AtomicU8,
    /// By where in the code the messages come from, so that a frequent kind hides no other.
    floods: Mutex<BTreeMap<(&'static Location<'static>, Level), Flood>>,
    last_problem: Mutex<Option<Problem>>,
}

/// A warning or an error that a log has written. It may quote records.
#[derive(Clone, Debug)]
pub struct Problem {
    pub when: SystemTime,
    pub level: Level,
    pub message: String,
}

/// Counts the messages of the current period.
#[derive(Debug)]
struct Flood {
    since: Instant,
    count: u64,
}

impl Log {
    const FLOOD_PERIOD: Duration = Duration::from_secs(10);
    const FLOOD_LIMIT: u64 = 5;
    const MAX_PROBLEM_SIZE: usize = 2 << 10;

    /// `name` is such as `engine` or `input:tail:tail.0`.
    pub fn new(name: impl Into<String>, level: Level) -> Log {
        let level = AtomicU8::new(level as u8);
        Log(Arc::new(Shared { name: name.into(), level, floods: Mutex::default(), last_problem: Mutex::default() }))
    }

    /// Appends the messages of every log to this file from now on.
    pub fn redirect(path: &Path) -> std::io::Result<()> {
        *LOG_FILE.write() = Some((File::options().create(true).append(true).open(path)?, path.into()));
        Ok(())
    }

    /// Opens the log file anew, if there is one, as after its rotation.
    pub fn reopen() -> std::io::Result<()> {
        let path = LOG_FILE.read().as_ref().map(|(_, path)| path.clone());
        path.map_or(Ok(()), |path| Log::redirect(&path))
    }

    /// From now on also hands over each message that is written, with its level and its log's name. The listener
    /// must not wait. It replaces the one before.
    pub fn listen(listener: impl Fn(Level, &str, &str) + Send + Sync + 'static) {
        *LISTENER.write() = Some(Box::new(listener));
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether both are the log of one plugin, and not merely of its successor with the same name.
    pub fn is(&self, other: &Log) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn last_problem(&self) -> Option<Problem> {
        self.0.last_problem.lock().clone()
    }

    pub fn enabled(&self, level: Level) -> bool {
        level as u8 <= self.0.level.load(Ordering::Relaxed)
    }

    /// For a plugin that runs on through a reload.
    pub fn take_level_of(&self, other: &Log) {
        self.0.level.store(other.0.level.load(Ordering::Relaxed), Ordering::Relaxed);
    }

    pub fn error(&self, message: impl Display) {
        self.write(Level::Error, &message);
    }

    pub fn warn(&self, message: impl Display) {
        self.write(Level::Warn, &message);
    }

    pub fn info(&self, message: impl Display) {
        self.write(Level::Info, &message);
    }

    pub fn debug(&self, message: impl Display) {
        self.write(Level::Debug, &message);
    }

    /// For what may happen to every record: writes a few messages of each kind in a period, and counts the others.
    #[track_caller]
    pub fn sparingly(&self, level: Level, message: impl Display) {
        if !self.enabled(level) {
            return;
        }
        let mut floods = self.0.floods.lock();
        let flood = floods.entry((Location::caller(), level)).or_insert(Flood { since: Instant::now(), count: 0 });
        let mut left_out = 0;
        if flood.since.elapsed() > Log::FLOOD_PERIOD {
            left_out = flood.count.saturating_sub(Log::FLOOD_LIMIT);
            *flood = Flood { since: Instant::now(), count: 0 };
        }
        flood.count += 1;
        if left_out > 0 {
            self.write(level, &format_args!("{message} (and {left_out} more of this kind, left out)"));
        } else if flood.count <= Log::FLOOD_LIMIT {
            self.write(level, &message);
        }
    }

    fn write(&self, level: Level, message: &dyn Display) {
        if !self.enabled(level) {
            return;
        }
        let message = message.to_string();
        if let Some(listener) = &*LISTENER.read() {
            listener(level, &self.0.name, &message);
        }
        if level <= Level::Warn {
            let message = message[..message.floor_char_boundary(Log::MAX_PROBLEM_SIZE)].to_owned();
            *self.0.last_problem.lock() = Some(Problem { when: SystemTime::now(), level, message });
        }
        let now = jiff::Zoned::now();
        let level = format!("{level:?}").to_lowercase();
        let mut line = format!("[{}] [{level:>5}] [{}] ", now.strftime("%Y/%m/%d %H:%M:%S%.3f"), self.0.name);
        // Messages quote records and file names, which must not forge lines or drive the terminal.
        for character in message.chars() {
            if character.is_control() { line.extend(character.escape_default()) } else { line.push(character) }
        }
        line.push('\n');
        // There is nowhere to report that a report failed.
        let _ = match LOG_FILE.read().as_ref().map(|(file, _)| file) {
            Some(mut file) => file.write_all(line.as_bytes()),
            None => std::io::stderr().write_all(line.as_bytes()),
        };
    }
}
