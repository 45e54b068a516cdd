//! Ends `skidway test` when a case doesn't end. A script in a loop can't be stopped in any other way.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use skidway_options::Place;

/// It is told the file and the description of the case that runs, or that none does.
pub struct Watchdog(Sender<Option<(String, String)>>);

impl Watchdog {
    /// `last_words` gets the test file and the message.
    pub fn start(
        limit: Duration,
        last_words: impl FnOnce(String, String) + Send + 'static,
    ) -> std::io::Result<Watchdog> {
        let (sender, news) = channel();
        let watch = move || {
            let mut running = None;
            let (file, case) = loop {
                match (news.recv_timeout(if running.is_some() { limit } else { Duration::MAX }), running) {
                    (Ok(next), _) => running = next,
                    (Err(RecvTimeoutError::Timeout), Some(late)) => break late,
                    (Err(_), _) => return,
                }
            };
            let seconds = limit.as_secs_f64();
            last_words(file, format!("{case} is still running after {seconds} s; look for a loop, or raise --timeout"));
            std::process::exit(1);
        };
        std::thread::Builder::new().name("watchdog".into()).spawn(watch)?;
        Ok(Watchdog(sender))
    }

    pub fn watch(&self, place: &Place, name: &str) {
        _ = self.0.send(Some((place.source.name.clone(), format!("{place}: error: the case {name:?}"))));
    }

    pub fn rest(&self) {
        _ = self.0.send(None);
    }
}
