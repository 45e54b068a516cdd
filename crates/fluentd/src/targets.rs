//! What a `<match>` or a `<store>` sends to: outputs, and the plugins that only route.

use skidway_engine::{Lineage, OutputNode, Processor, RetryLimit, Target};
use skidway_fluentd_base::{BUFFER, Buffer, Destination, Nested, Raw, context, warn_of_unknown_keys};
use skidway_options::{Entry, NodeKind, Options, Reported, Section, options};
use skidway_plugin::{Batching, Chunk, Description, Instance, Output, Result, SendError};
use skidway_record::Signal;

use crate::assemble::Assembler;
use crate::null::Discard;
use crate::workers::{argument, children, setting};

options! {
    struct CopyOptions {
        /// An output, written as in `<match>`. One that fails never holds up the others, so `<store ignore_error>` is
        /// the same. `<store ignore_if_prev_success>` gets only what the store before it gives up.
        "<store>" => stores: Vec<Raw>,
    }
    no_effect: ["copy_mode", "deep_copy"],
}

options! {
    struct RoundRobinOptions {
        /// An output, written as in `<match>`.
        "<store>" => stores: Vec<Nested<Weight>>,
    }
}

options! {
    struct Weight {
        /// How many turns this store has in each round.
        "weight" => weight: u32 = "1",
    }
    no_effect: ["*"],
}

const COPY: Description =
    Description { name: "copy", help: "Sends every record to each of its stores.", options: &[CopyOptions::TABLE] };
const RELABEL: Description =
    Description { name: "relabel", help: "Sends records to the first rule of its `@label`.", options: &[] };
const ROUND_ROBIN: Description = Description {
    name: "roundrobin",
    help: "Sends each batch of records to one of its stores, in turn.",
    options: &[RoundRobinOptions::TABLE],
};
pub(crate) const ROUTERS: [Description; 3] = [COPY, RELABEL, ROUND_ROBIN];

fn named<'a>(directive: &'a Entry, key: &'a str) -> impl Iterator<Item = &'a Entry> {
    children(directive).iter().filter(move |entry| entry.key == key)
}

impl Assembler<'_> {
    pub fn target(&mut self, directive: &Entry) -> Result<Target, Reported> {
        match setting(directive, "@type").unwrap_or_default() {
            "copy" => self.copy(directive),
            "roundrobin" => self.round_robin(directive),
            "relabel" => self.with_plugin(directive, "output", |build, own| {
                warn_of_unknown_keys(own, RELABEL.options, build.diagnostics);
                match build.section.get("@label") {
                    Some(_) => Ok(Target::Label(context(build).label.clone())),
                    None => Err(build.error_at("@type", "the relabel output needs `@label`")),
                }
            }),
            // It needs no queue and no thread.
            "null" if setting(directive, "never_flush").is_none() => {
                self.with_plugin(directive, "output", |build, own| {
                    warn_of_unknown_keys(own, &[BUFFER], build.diagnostics);
                    let (log, filter) = (build.instance.log.clone(), Box::new(Discard));
                    Ok(Target::Consumer(Processor { log, filter, condition: None }))
                })
            }
            _ => self.destination(directive),
        }
    }

    fn router_options<T: Options>(&mut self, directive: &Entry, router: Description) -> Result<T, Reported> {
        self.with_plugin(directive, "output", |build, own| {
            let own = Section { name: format!("the {} output", router.name), ..own.clone() };
            warn_of_unknown_keys(&own, router.options, build.diagnostics);
            T::read(&own, build.diagnostics)
        })
    }

    /// Builds them all, also after one has failed.
    fn stores(&mut self, directive: &Entry) -> Result<Vec<Target>, Reported> {
        let stores: Vec<_> = named(directive, "<store>").map(|store| self.target(store)).collect();
        if stores.is_empty() {
            self.diagnostics.warn(&directive.place, "this output has no <store>, so it drops every record");
        }
        stores.into_iter().collect()
    }

    fn copy(&mut self, directive: &Entry) -> Result<Target, Reported> {
        let (options, stores) = (self.router_options::<CopyOptions>(directive, COPY), self.stores(directive));
        let (mut all, mut previous) = (Vec::new(), None);
        for ((target, Raw(section)), store) in stores?.into_iter().zip(options?.stores).zip(named(directive, "<store>"))
        {
            let this = if let Target::Output(index) = target { Some(index) } else { None };
            let before = std::mem::replace(&mut previous, this);
            if !argument(store).contains("ignore_if_prev_success") {
                all.push(target);
            } else if all.is_empty() {
                return Err(self.diagnostics.error(&section.place, "no store comes before this one"));
            } else if let Some(before) =
                before.filter(|before| self.outputs[*before].secondary.is_none() && this.is_some())
            {
                self.outputs[before].secondary = this;
            } else {
                self.diagnostics.warn(&section.place, "this store gets no records, as the one before it hands on none");
            }
        }
        Ok(Target::All(all))
    }

    fn round_robin(&mut self, directive: &Entry) -> Result<Target, Reported> {
        let options = self.router_options::<RoundRobinOptions>(directive, ROUND_ROBIN);
        let stores = self.stores(directive)?;
        let weights: Vec<_> = options?.stores.iter().map(|store| store.weight).collect();
        let divisor = weights.iter().copied().fold(0, greatest_common_divisor);
        if divisor == 0 {
            return Err(self.diagnostics.error(&directive.place, "roundrobin needs a <store> with a weight above 0"));
        }
        Ok(Target::InTurn(stores.into_iter().zip(weights.iter().map(|weight| weight / divisor)).collect()))
    }

    fn destination(&mut self, directive: &Entry) -> Result<Target, Reported> {
        if let Some(index) = self.built_outputs.get(&std::ptr::from_ref(directive)) {
            return Ok(Target::Output(*index));
        }
        let (target, buffer) = self.add_destination(directive)?;
        let mut secondaries = named(directive, "<secondary>");
        if let Some(written) = secondaries.next() {
            let (Target::Output(primary), None) = (&target, secondaries.next()) else {
                return Err(self
                    .diagnostics
                    .error(&written.place, "only a buffered output has a <secondary>, and only one"));
            };
            self.outputs[*primary].secondary = Some(self.secondary(written, directive, buffer)?);
        }
        if let Target::Output(index) = target {
            self.built_outputs.insert(directive, index);
        }
        Ok(target)
    }

    fn secondary(&mut self, written: &Entry, primary: &Entry, buffer: Option<Buffer>) -> Result<usize, Reported> {
        if let Some(inner) = named(written, "<buffer>").chain(named(written, "<secondary>")).next() {
            return Err(self.diagnostics.error(&inner.place, format!("a <secondary> has no {} of its own", inner.key)));
        }
        let mut entries = children(written).to_vec();
        entries.extend(named(primary, "@type").filter(|_| setting(written, "@type").is_none()).cloned());
        let mut directive = written.clone();
        directive.value.kind = NodeKind::Map(entries);
        self.context().primary = buffer;
        let built = match setting(&directive, "@type") {
            Some(name) if ROUTERS.iter().any(|router| router.name == name) => Ok(None),
            _ => self.add_destination(&directive).map(Some),
        };
        self.context().primary = None;
        match built? {
            Some((Target::Output(index), _)) => Ok(index),
            _ => Err(self.diagnostics.error(&written.place, "a <secondary> must be an output that can have a buffer")),
        }
    }

    fn add_destination(&mut self, directive: &Entry) -> Result<(Target, Option<Buffer>), Reported> {
        let (destination, Instance { name, log, .. }) = self.build::<Destination>(directive)?;
        let processor = |filter| Processor { log: log.clone(), filter, condition: None };
        let (output, buffer, inject) = match *destination {
            Destination::Consumer(filter) => return Ok((Target::Consumer(processor(filter)), None)),
            Destination::Output { output, buffer, inject } => (output, buffer, inject),
        };
        self.outputs.push(OutputNode {
            name,
            lineage: Lineage::of(&log, children(directive)),
            processors: inject.into_iter().map(|inject| processor(inject)).collect(),
            log,
            output: Box::new(Buffered { output, batching: buffer.batching }),
            retry: RetryLimit { retries: buffer.retries, time: buffer.retry_time },
            secondary: None,
            workers: buffer.workers.clamp(1, MAX_THREADS),
            disk_limit: buffer.disk_limit,
        });
        Ok((Target::Output(self.outputs.len() - 1), Some(*buffer)))
    }
}

const MAX_THREADS: usize = 64;

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// An output with the batching of its `<buffer>`.
struct Buffered {
    output: Box<dyn Output>,
    batching: Batching,
}

impl Output for Buffered {
    fn start(&mut self) -> Result<()> {
        self.output.start()
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        self.output.send(chunk)
    }

    fn takes(&self, signal: Signal) -> bool {
        self.output.takes(signal)
    }

    fn emits(&self) -> bool {
        self.output.emits()
    }

    fn batching(&self) -> Batching {
        self.batching
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        self.output.worker()
    }

    fn close(&mut self) {
        self.output.close();
    }
}
