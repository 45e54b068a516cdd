//! The memory for messages that are still arriving.
//!
//! Each message has a small allowance, so short ones never wait. Beyond it, the messages of all inputs draw on one
//! pool as their bytes come. When the pool is dry, one message of each input may overdraw it and finish, so they
//! can't all wait for each other, nor for an input whose outputs are behind. A sender that holds memory which others
//! wait for must keep sending, or it is cut off.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, sleep_until};

pub const ALLOWANCE: usize = 16 << 10;
const POOL: usize = 16 << 20;
/// The longest silence within a message that is past its allowance.
const STALL: Duration = Duration::from_secs(60);
/// The same while others wait for memory, and the head start on `MIN_RATE`.
const CONTENDED_STALL: Duration = Duration::from_secs(3);
/// Bytes a second, while others wait for memory.
const MIN_RATE: f64 = (1 << 20) as f64;

static OF_THE_PROCESS: LazyLock<Arc<Budget>> = LazyLock::new(Budget::new);

pub struct Budget {
    pool: Arc<Semaphore>,
    overdraft: Arc<Semaphore>,
    waiting: watch::Sender<usize>,
}

impl Budget {
    /// The budget of one more input, with the pool that all have in common.
    pub fn for_input() -> Arc<Budget> {
        OF_THE_PROCESS.sibling()
    }

    fn sibling(&self) -> Arc<Budget> {
        let (pool, waiting) = (self.pool.clone(), self.waiting.clone());
        Arc::new(Budget { pool, overdraft: Arc::new(Semaphore::new(1)), waiting })
    }

    fn new() -> Arc<Budget> {
        let (pool, overdraft) = (Arc::new(Semaphore::new(POOL)), Arc::new(Semaphore::new(1)));
        Arc::new(Budget { pool, overdraft, waiting: watch::Sender::new(0) })
    }

    pub fn is_contended(&self) -> bool {
        *self.waiting.borrow() > 0
    }
}

struct Waiting<'a>(&'a Budget);

impl Waiting<'_> {
    fn begin(budget: &Budget) -> Waiting<'_> {
        budget.waiting.send_modify(|count| *count += 1);
        Waiting(budget)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.send_modify(|count| *count -= 1);
    }
}

/// One sender's share of the budget. Dropping it gives the share back.
pub struct Lease {
    budget: Arc<Budget>,
    held: usize,
    drawn: usize,
    overdraft: Option<OwnedSemaphorePermit>,
    /// How long the sender has kept us waiting for this message.
    waited: Duration,
    silent_since: Option<Instant>,
}

impl Lease {
    pub(super) fn new(budget: Arc<Budget>) -> Lease {
        Lease { budget, held: 0, drawn: 0, overdraft: None, waited: Duration::ZERO, silent_since: None }
    }

    /// Accounts for `bytes` in all, and waits if there is no room for them. Call it before reading more.
    pub async fn hold(&mut self, bytes: usize) {
        self.held = bytes;
        let needed = bytes.saturating_sub(ALLOWANCE);
        if needed <= self.drawn {
            self.budget.pool.add_permits(self.drawn - needed);
            (self.drawn, self.overdraft) = (needed, None);
            return;
        }
        let more = (needed - self.drawn).min(POOL + 1) as u32;
        let drawn = match self.budget.pool.try_acquire_many(more) {
            Ok(drawn) => Ok(drawn),
            Err(_) if self.overdraft.is_some() => return,
            Err(_) => {
                let _waiting = Waiting::begin(&self.budget);
                tokio::select! {
                    drawn = self.budget.pool.acquire_many(more) => drawn,
                    overdraft = self.budget.overdraft.clone().acquire_owned() => {
                        self.overdraft = overdraft.ok();
                        return;
                    }
                }
            }
        };
        drawn.expect("the pool is never closed").forget();
        (self.drawn, self.overdraft) = (needed, None);
    }

    /// Starts the slow-sender clock anew.
    pub(super) fn begin_message(&mut self) {
        (self.waited, self.silent_since) = (Duration::ZERO, None);
    }

    /// When the sender fell silent, and how long it had kept us waiting for this message before.
    pub(super) fn silence(&mut self) -> (Instant, Duration) {
        (*self.silent_since.get_or_insert_with(Instant::now), self.waited)
    }

    /// Waits for the sender's next bytes, unless it is too slow for the memory that it holds.
    pub async fn receive<T>(&mut self, next: impl Future<Output = T>) -> io::Result<T> {
        let (since, _) = self.silence();
        let received = tokio::select! {
            biased;
            received = next => received,
            why = self.too_slow(since), if self.held > ALLOWANCE => {
                return Err(io::Error::new(io::ErrorKind::TimedOut, why));
            }
        };
        (self.waited, self.silent_since) = (self.waited + since.elapsed(), None);
        Ok(received)
    }

    async fn too_slow(&self, silent_since: Instant) -> String {
        let earned = CONTENDED_STALL + Duration::from_secs_f64(self.held as f64 / MIN_RATE);
        let contended = async {
            sleep_until(silent_since + earned.saturating_sub(self.waited).min(CONTENDED_STALL)).await;
            let _ = self.budget.waiting.subscribe().wait_for(|count| *count > 0).await;
        };
        tokio::select! {
            () = contended => "it is slower than the limit of 1 MiB a second while others wait for memory".into(),
            () = sleep_until(silent_since + STALL) => format!("it has paused in a message for the limit of {STALL:?}"),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.pool.add_permits(self.drawn);
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::time::timeout;

    use super::*;

    async fn holding(budget: &Arc<Budget>, bytes: usize) -> Lease {
        let mut lease = Lease::new(budget.clone());
        lease.hold(bytes).await;
        lease
    }

    #[tokio::test(start_paused = true)]
    async fn a_dry_pool_lets_one_large_message_and_all_small_ones_through() {
        let budget = Budget::new();
        let (_pool, overdraft) = (holding(&budget, POOL + ALLOWANCE).await, holding(&budget, 2 * POOL).await);
        holding(&budget, ALLOWANCE).await;
        assert!(timeout(STALL, holding(&budget, ALLOWANCE + 1)).await.is_err());
        drop(overdraft);
        holding(&budget, 2 * POOL).await;
        assert!(!budget.is_contended());
    }

    #[tokio::test(start_paused = true)]
    async fn inputs_share_the_pool_and_one_that_is_held_up_stops_no_other() {
        assert!(Arc::ptr_eq(&Budget::for_input().pool, &Budget::for_input().pool));
        let first = Budget::new();
        let second = first.sibling();
        let (pool, _overdraft) = (holding(&first, POOL + ALLOWANCE).await, holding(&first, 2 * POOL).await);
        let _large = timeout(STALL, holding(&second, POOL)).await.unwrap();
        assert!(timeout(STALL, holding(&second, ALLOWANCE + 1)).await.is_err());
        drop(pool);
        timeout(STALL, holding(&second, POOL)).await.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_sender_is_cut_off_sooner_when_another_waits() {
        let (budget, start) = (Budget::new(), Instant::now());
        let mut stalled = holding(&budget, 2 * POOL).await;
        let cut_off = async move { stalled.receive(pending::<()>()).await.unwrap_err() };
        let (error, mut next) = tokio::join!(cut_off, holding(&budget, 2 * POOL));
        assert!(error.to_string().contains("1 MiB a second"));
        assert_eq!(start.elapsed().as_secs(), CONTENDED_STALL.as_secs());
        assert!(next.receive(pending::<()>()).await.unwrap_err().to_string().contains("60s"));
    }

    #[tokio::test(start_paused = true)]
    async fn many_growing_messages_all_finish_and_give_everything_back() {
        let (budget, mut senders) = (Budget::new(), tokio::task::JoinSet::new());
        for _ in 0..50 {
            let mut lease = Lease::new(budget.clone());
            senders.spawn(async move {
                for megabytes in 1..=32 {
                    lease.hold(megabytes << 20).await;
                    tokio::task::yield_now().await;
                }
            });
        }
        timeout(STALL, senders.join_all()).await.unwrap();
        assert_eq!((budget.pool.available_permits(), budget.overdraft.available_permits()), (POOL, 1));
    }
}
