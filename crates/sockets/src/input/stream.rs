//! Messages from TCP and Unix connections.

use std::sync::Arc;

use skidway_formats::split::Block;
use skidway_net::{Connection, Emitter, Listener};
use skidway_plugin::{Context, Input, InputContext, Result, ensure};

use super::frame::Framer;
use super::{MESSAGE_LIMIT, Peer, Records, Spec};

pub struct StreamServer {
    spec: Arc<Spec>,
    listener: Option<Listener>,
}

impl StreamServer {
    pub fn new(spec: Spec) -> StreamServer {
        StreamServer { spec: Arc::new(spec), listener: None }
    }
}

impl Input for StreamServer {
    fn start(&mut self) -> Result<()> {
        self.listener = Some(self.spec.listen.bind(&self.spec.instance.log)?);
        Ok(())
    }

    fn rehearse(&mut self, lines: &[String], _: &std::path::Path, context: &InputContext) -> Result<()> {
        self.spec.rehearse("tcp", lines, context);
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let (listener, spec) = (self.listener.take().context("the input has not been started")?, self.spec.clone());
        listener.serve(context, async move |connection| receive(connection, &spec).await)
    }
}

/// However the connection ends, what has arrived is emitted.
async fn receive(connection: Connection, spec: &Arc<Spec>) -> Result<()> {
    let (emitter, peer) = (connection.server.emitter().clone(), Arc::new(Peer::new("tcp", connection.peer)));
    ensure!(spec.decoder.admits(&peer), "its address is not among the known clients");
    let (mut reader, _) = connection.split();
    let mut framer = Framer::new(&spec.framing, MESSAGE_LIMIT);
    let end = loop {
        match reader.read(framer.buffer()).await {
            Ok(1..) => emit(framer.split(), &emitter, spec, &peer).await,
            end => break end,
        }
    };
    emit(framer.finish(), &emitter, spec, &peer).await;
    Ok(end.map(drop)?)
}

async fn emit(block: Option<Block>, emitter: &Emitter, spec: &Arc<Spec>, peer: &Arc<Peer>) {
    let Some(Block { store, pieces }) = block else { return };
    let (spec, peer) = (spec.clone(), peer.clone());
    let job = move |context: &InputContext| {
        let mut records = Records::new(&spec.instance.tag, store);
        records.decode(&*spec.decoder, &pieces, &peer);
        records.emit(context);
    };
    emitter.run(job).await;
}
