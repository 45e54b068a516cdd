use parking_lot::Mutex;

use crate::Log;

static RELOAD: Mutex<Reload> = Mutex::new(Reload::new());

/// The process's reloads of its config. Anything may request one, and the engine serves them one at a time.
pub struct Reload {
    wake: Option<Box<dyn Fn() + Send>>,
    is_requested: bool,
    count: u64,
    failures: u64,
    last_error: Option<String>,
    leaving: Vec<Log>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReloadStatus {
    /// How many have succeeded.
    pub count: u64,
    pub failures: u64,
    /// Why the latest one failed, if it did. It may quote the config.
    pub last_error: Option<String>,
}

impl Reload {
    const fn new() -> Reload {
        Reload { wake: None, is_requested: false, count: 0, failures: 0, last_error: None, leaving: Vec::new() }
    }

    /// Never waits. A request during a reload brings one more. `false` if nothing serves requests in this run.
    pub fn request() -> bool {
        RELOAD.lock().ask()
    }

    pub fn status() -> ReloadStatus {
        RELOAD.lock().describe()
    }

    /// For the engine: `wake` is called for each request. It must be quick, and must not call [`Reload`].
    pub fn serve(wake: impl Fn() + Send + 'static) {
        RELOAD.lock().wake = Some(Box::new(wake));
    }

    /// For the engine: takes up the requests so far. If there were any, [`finish`](Reload::finish) must follow.
    pub fn begin() -> bool {
        RELOAD.lock().take_up()
    }

    /// For the engine: names the plugins that the reload is to replace, by their logs.
    pub fn set_leaving(plugins: Vec<Log>) {
        RELOAD.lock().leaving = plugins;
    }

    /// Whether a reload is about to replace the plugin with this log, so that another may take over what it holds.
    pub fn is_leaving(plugin: &Log) -> bool {
        RELOAD.lock().leaving.iter().any(|leaving| leaving.is(plugin))
    }

    /// For the engine.
    pub fn finish(result: Result<(), String>) {
        RELOAD.lock().end(result);
    }

    fn ask(&mut self) -> bool {
        self.is_requested = self.wake.as_ref().inspect(|wake| wake()).is_some();
        self.is_requested
    }

    fn take_up(&mut self) -> bool {
        std::mem::take(&mut self.is_requested)
    }

    fn end(&mut self, result: Result<(), String>) {
        *if result.is_ok() { &mut self.count } else { &mut self.failures } += 1;
        self.last_error = result.err();
        self.leaving.clear();
    }

    fn describe(&self) -> ReloadStatus {
        ReloadStatus { count: self.count, failures: self.failures, last_error: self.last_error.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_during_a_reload_brings_one_more() {
        let mut reload = Reload::new();
        assert!(!reload.ask() && !reload.take_up());
        reload.wake = Some(Box::new(|| {}));
        assert!(reload.ask() && reload.take_up() && reload.ask());
        reload.end(Err("bad".into()));
        let last_error = Some("bad".into());
        assert_eq!(reload.describe(), ReloadStatus { count: 0, failures: 1, last_error });
        assert!(reload.take_up());
        reload.end(Ok(()));
        assert_eq!(reload.describe(), ReloadStatus { count: 1, failures: 1, ..ReloadStatus::default() });
    }
}
