use std::ops::Range;
use std::time::Instant;

use skidway_http::client::{Response, judge};
use skidway_plugin::{
    Batching, Build, Chunk, Failures, Log, Output, RecordFailure, Refusals, RequestSize, Result, SendError, Stop,
    anyhow,
};

use crate::endpoint::{Endpoint, Poster};
use crate::{Fate, Items, Service, halves};

/// The output to a [`Service`].
pub struct Push<S: Service> {
    service: S,
    poster: Poster,
    items: Items<S::Key>,
    request_size: RequestSize,
    /// Those of the present chunk.
    refusals: Refusals,
    stop: Stop,
    log: Log,
}

impl<S: Service> Push<S> {
    pub fn output(build: &Build<'_>, service: S, endpoint: Endpoint) -> Box<dyn Output> {
        Box::new(Push::new(service, endpoint, build.environment.stop.clone(), build.instance.log.clone()))
    }

    fn new(service: S, endpoint: Endpoint, stop: Stop, log: Log) -> Push<S> {
        let (poster, request_size) = (Poster::new(endpoint), RequestSize::new(S::LIMITS.size));
        Push { service, poster, items: Items::default(), request_size, refusals: Refusals::default(), stop, log }
    }

    fn encode(&mut self, chunk: &Chunk<'_>, failures: &mut Vec<RecordFailure>) {
        self.items.list.clear();
        self.items.text.clear();
        self.service.begin(chunk);
        for (index, (batch, record)) in chunk.batch_records().enumerate() {
            self.items.record = index;
            if let Err(reason) = self.service.encode(batch, record, &mut self.items) {
                failures.push(RecordFailure { index, retry: false, reason });
            }
        }
        S::arrange(&mut self.items.list);
    }

    /// Sends these items, which may go together, in order. After a failure that may pass, the rest wait too. An error
    /// means that no further request is worth making, and comes with the items that are left marked.
    fn deliver(&mut self, all: Range<usize>, failures: &mut Vec<RecordFailure>) -> Result<(), String> {
        let (mut waiting, mut delay, mut result) = (vec![all], None::<String>, Ok(()));
        while let Some(run) = waiting.pop() {
            if let Some(reason) = &delay {
                self.fail(run, true, reason, failures);
                continue;
            }
            let sent = run.start..run.start + self.count_that_fits(run.clone());
            waiting.extend(Some(sent.end..run.end).filter(|rest| !rest.is_empty()));
            let (fates, reason) = self.post(sent.clone()).unwrap_or_else(|error| {
                result = Err(format!("{error:#}"));
                (vec![(sent.len(), Fate::Later)], format!("{error:#}"))
            });
            // From the last run to the first, as `waiting` is a stack.
            let mut end = sent.end;
            for (count, fate) in fates.into_iter().rev().filter(|(count, _)| *count > 0) {
                let part = end - count..end;
                end = part.start;
                match fate {
                    Fate::Stored => {}
                    Fate::Refused => self.fail(part, false, &reason, failures),
                    Fate::Apart => waiting.push(part),
                    Fate::Later => {
                        self.fail(part, true, &reason, failures);
                        delay = Some(reason.clone());
                    }
                }
            }
        }
        result
    }

    fn count_that_fits(&self, run: Range<usize>) -> usize {
        let mut size = 0;
        let fitting = self.items.list[run].iter().take(S::LIMITS.items).take_while(|item| {
            size += item.text.len() + 1;
            size <= self.request_size.get()
        });
        fitting.count().max(1)
    }

    /// What became of the items, and why if any failed. An error means that no answer came.
    fn post(&mut self, run: Range<usize>) -> Result<(Vec<(usize, Fate)>, String)> {
        if self.stop.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
            return Err(anyhow!("the grace period has run out"));
        }
        let (service, items, text) = (&self.service, &self.items.list[run.clone()], &self.items.text);
        let response = self.poster.post(|body, headers| service.request(items, text, body, headers))?;
        let fates = service.judge(&response, items).unwrap_or_else(|| self.judge_by_status(&response, run));
        if let [(_, Fate::Stored)] = fates[..] {
            self.request_size.note_stored();
            return Ok((fates, String::new()));
        }
        let reason = self.poster.describe(&response);
        if fates.iter().all(|(_, fate)| *fate != Fate::Later) {
            self.refusals.note(&self.log, &reason);
        }
        Ok((fates, reason))
    }

    fn judge_by_status(&mut self, response: &Response, run: Range<usize>) -> Vec<(usize, Fate)> {
        match judge(response.status, String::new) {
            Ok(()) if !is_web_page(&response.body) => vec![(run.len(), Fate::Stored)],
            Err(SendError::TooLarge(_)) if run.len() > 1 => {
                let size = self.items.list[run.clone()].iter().map(|item| item.text.len() + 1).sum();
                self.request_size.note_too_large(size);
                halves(run.len())
            }
            Err(SendError::Refused(_) | SendError::TooLarge(_)) => halves(run.len()),
            _ => vec![(run.len(), Fate::Later)],
        }
    }

    fn fail(&self, run: Range<usize>, retry: bool, reason: &str, failures: &mut Vec<RecordFailure>) {
        let items = self.items.list[run].iter();
        failures.extend(items.map(|item| RecordFailure { index: item.record, retry, reason: reason.into() }));
    }
}

/// None of the services answers with one, so it comes from something on the way, such as a proxy that wants a login.
fn is_web_page(body: &[u8]) -> bool {
    let body = body.trim_ascii_start();
    let starts_with = |mark: &[u8]| body.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark));
    starts_with(b"<!doctype html") || starts_with(b"<html")
}

impl<S: Service> Output for Push<S> {
    fn start(&mut self) -> Result<()> {
        self.service.start()?;
        self.poster.check()
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let (mut failures, mut start) = (Vec::new(), 0);
        self.refusals = Refusals::default();
        self.encode(chunk, &mut failures);
        while let [first, rest @ ..] = &self.items.list[start..] {
            let end = start + 1 + rest.iter().take_while(|item| S::go_together(first.key, item.key)).count();
            if let Err(reason) = self.deliver(start..end, &mut failures) {
                self.fail(end..self.items.list.len(), true, &reason, &mut failures);
                break;
            }
            start = end;
        }
        Failures::from(failures).into_result_for(chunk)
    }

    /// Each item is made with its own tag and group, so a node's many containers share a request.
    fn batching(&self) -> Batching {
        Batching { mixes_tags: true, ..Batching::default() }
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Box::new(Push::new(
            self.service.clone(),
            self.poster.endpoint.clone(),
            self.stop.clone(),
            self.log.clone(),
        )))
    }
}
