use skidway_plugin::{Build, Chunk, Output, Result, SendError, anyhow, bail};

/// Stands for an output that lacks a value which the environment may give, so that a dry run elsewhere passes.
pub struct Incomplete(&'static str);

impl Incomplete {
    pub fn output(build: &mut Build<'_>, key: &'static str) -> Box<dyn Output> {
        build.warn_at(key, format!("`{key}` has no value, and the output won't start without one"));
        Box::new(Incomplete(key))
    }
}

impl Output for Incomplete {
    fn start(&mut self) -> Result<()> {
        bail!("`{}` has no value", self.0)
    }

    fn send(&mut self, _: &Chunk<'_>) -> Result<(), SendError> {
        Err(SendError::Retry(anyhow!("`{}` has no value", self.0)))
    }
}
