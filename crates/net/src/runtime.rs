/// A runtime on the calling thread. Dropping it doesn't wait for a name lookup that has timed out.
pub struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    pub fn new() -> std::io::Result<Runtime> {
        Ok(Runtime(Some(tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build()?)))
    }

    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.0.as_ref().expect("it is there until the drop").block_on(future)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
