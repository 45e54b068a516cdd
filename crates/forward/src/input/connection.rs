//! One sender: its handshake, its messages, and their acknowledgements.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use skidway_net::{Connection, Reader, Server, Writer};
use skidway_plugin::{Context, Outcome, Result, bail, ensure};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};

use super::Spec;
use super::decode::{self, Answer};
use super::json::Translator;
use crate::frame::{MAX_SHORT_MESSAGE, Scanner};
use crate::handshake::{Challenge, Security};

/// How many bytes of answers may wait before the sender's next messages do.
const MAX_UNANSWERED: usize = 256 << 10;
/// What an answer costs beside its own bytes.
const ANSWER_OVERHEAD: usize = 256;
/// How long answers are waited for once the run is ending. A sender repeats what gets none.
const LAST_ANSWERS: Duration = Duration::from_millis(500);

type Queued<'a> = (Answer, SemaphorePermit<'a>);

pub async fn serve(connection: Connection, spec: &Arc<Spec>) -> Result<()> {
    let (server, peer) = (connection.server.clone(), connection.peer.map(|peer| peer.ip()));
    let (reader, mut writer) = connection.split();
    let mut sender = Sender { reader, buffer: Vec::new(), json: None, peer };
    if let Some(security) = &spec.security {
        let limit = spec.listen.handshake_timeout;
        let admitted = timeout(limit, sender.admit(security, &mut writer)).await.ok();
        if !admitted.with_context(|| format!("no PING within {limit:?}; the sender needs a shared key"))?? {
            return Ok(());
        }
    }
    let room = Semaphore::new(MAX_UNANSWERED);
    let (queue, answers) = unbounded_channel();
    let mut answering = pin!(answer(answers, writer));
    let received = tokio::select! {
        received = sender.receive(spec, &server, &room, queue) => received,
        failed = &mut answering => return failed,
    };
    tokio::select! {
        answered = answering => received.and(answered),
        () = async { server.stopping().await; sleep(LAST_ANSWERS).await } => received,
    }
}

struct Sender {
    reader: Reader,
    /// What has arrived of the next messages.
    buffer: Vec<u8>,
    /// Takes the place of the buffer if the sender writes JSON.
    json: Option<Translator>,
    peer: Option<IpAddr>,
}

impl Sender {
    /// `false` if it has left without a word, as a health check does.
    async fn admit(&mut self, security: &Security, writer: &mut Writer) -> Result<bool> {
        let (challenge, mut scanner) = (Challenge::new()?, Scanner::new(MAX_SHORT_MESSAGE));
        send(writer, &challenge.helo()).await?;
        let ping = loop {
            if let Some(ping) = scanner.take(&mut self.buffer).context("no PING came; the sender needs a shared key")? {
                break ping;
            }
            if !self.reader.read(&mut self.buffer).await.is_ok_and(|count| count > 0) {
                return Ok(false);
            }
        };
        let (pong, refusal) = challenge.answer(security, self.peer, &ping);
        let sent = send(writer, &pong).await;
        if let Some(why) = refusal {
            bail!("the handshake failed: {why}");
        }
        Ok(sent.map(|()| true)?)
    }

    /// Emits messages until the sender closes or is at fault, and queues their answers.
    async fn receive<'a>(
        mut self,
        spec: &Arc<Spec>,
        server: &Server,
        room: &'a Semaphore,
        queue: UnboundedSender<Queued<'a>>,
    ) -> Result<()> {
        let (mut scanner, mut has_sent) = (Scanner::new(spec.max_message), false);
        loop {
            if spec.is_lenient
                && !has_sent
                && let Some(mut json) = Translator::for_stream(&self.buffer, spec.max_message)
            {
                json.buffer().append(&mut self.buffer);
                self.json = Some(json);
            }
            let (block, fault) = self.take_whole_messages(&mut scanner);
            if !block.is_empty() {
                has_sent = true;
                let (spec, peer, is_json) = (spec.clone(), self.peer, self.json.is_some());
                let emitted = server.emitter().run(move |context| decode::emit(block, &spec, peer, is_json, context));
                let (answer, result) = emitted.await;
                if let Some(answer) = answer {
                    let cost = (answer.bytes.len() + ANSWER_OVERHEAD).min(MAX_UNANSWERED);
                    let _ = queue.send((answer, room.acquire_many(cost as u32).await?));
                }
                result?;
            }
            fault?;
            let buffer = self.json.as_mut().map_or(&mut self.buffer, Translator::buffer);
            if (spec.closes_early && has_sent && buffer.is_empty()) || self.reader.read(buffer).await? == 0 {
                ensure!(buffer.is_empty(), "it ended within a message, after {} bytes of it", buffer.len());
                return Ok(());
            }
        }
    }

    /// The messages that are whole, and the fault of what follows them.
    fn take_whole_messages(&mut self, scanner: &mut Scanner) -> (Vec<u8>, Result<()>) {
        if let Some(json) = &mut self.json {
            return json.take_whole_messages();
        }
        let mut end = 0;
        let fault = loop {
            match scanner.scan(&self.buffer[end..]) {
                Ok(Some(len)) => end += len,
                other => break other.map(drop).map_err(Into::into),
            }
        };
        if end == 0 {
            return (Vec::new(), fault);
        }
        let rest = self.buffer.split_off(end);
        // The block becomes a batch, whose size is counted by its length.
        self.buffer.shrink_to_fit();
        (std::mem::replace(&mut self.buffer, rest), fault)
    }
}

/// Acknowledges in order, each message when its records are safe.
async fn answer(mut answers: UnboundedReceiver<Queued<'_>>, mut writer: Writer) -> Result<()> {
    let mut is_heard = true;
    while let Some((answer, _room)) = answers.recv().await {
        ensure!(answer.receipt.await == Outcome::Settled, "its records could be neither delivered nor stored");
        // A sender that has left may still have messages on their way, so reading goes on.
        is_heard = is_heard && send(&mut writer, &answer.bytes).await.is_ok();
    }
    let _ = writer.shutdown().await;
    Ok(())
}

async fn send(writer: &mut Writer, bytes: &[u8]) -> std::io::Result<()> {
    writer.write_all(bytes).await?;
    writer.flush().await
}
