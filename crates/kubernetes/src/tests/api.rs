//! A stand-in for an API server or a kubelet.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;

use super::wait_until;

pub struct Api {
    pub url: String,
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// By path. Any other gets 404.
    answers: HashMap<String, (u16, String)>,
    token: Option<String>,
    requests: Vec<String>,
    watches: Vec<TcpStream>,
}

impl Api {
    pub fn start() -> Api {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<State>>::default());
        let (port, shared) = (listener.local_addr().unwrap().port(), state.clone());
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| serve(stream, &shared)));
        Api { url: format!("http://127.0.0.1:{port}"), port, state }
    }

    pub fn answer(&self, path: &str, status: u16, body: &str) {
        self.state.lock().answers.insert(path.into(), (status, body.into()));
    }

    pub fn list(&self, path: &str, version: u32, items: &[String]) {
        let list = format!(r#"{{"metadata":{{"resourceVersion":"{version}"}},"items":[{}]}}"#, items.join(","));
        self.answer(path, 200, &list);
    }

    pub fn require_token(&self, token: &str) {
        self.state.lock().token = Some(token.into());
    }

    pub fn requests_with(&self, text: &str) -> usize {
        self.state.lock().requests.iter().filter(|target| target.contains(text)).count()
    }

    /// Sends an event in two parts, once there is a watch.
    pub fn event(&self, change: &str, object: &str) {
        wait_until(|| !self.state.lock().watches.is_empty());
        for watch in &mut self.state.lock().watches {
            write!(watch, r#"{{"type":"{change}","#).unwrap();
            watch.write_all(format!("\"object\":{object}}}\n").as_bytes()).unwrap();
        }
    }

    /// Answers a watch with this text, once there is one.
    pub fn end_watch_with(&self, text: &str) {
        wait_until(|| !self.state.lock().watches.is_empty());
        self.state.lock().watches.drain(..).for_each(|mut watch| watch.write_all(text.as_bytes()).unwrap());
    }

    pub fn end_watches(&self) {
        self.state.lock().watches.clear();
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) {
    let head: Vec<_> = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
    let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let mut state = state.lock();
    state.requests.push(target.into());
    let is_known = state.token.as_ref().is_none_or(|token| head.contains(&format!("authorization: Bearer {token}")));
    let answer = state.answers.get(target.split('?').next().unwrap()).cloned().unwrap_or((404, "{}".into()));
    let (status, body) = if is_known { answer } else { (401, "{}".into()) };
    let _ = write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n");
    if status == 200 && target.contains("watch=true") {
        state.watches.push(stream);
    } else {
        let _ = stream.write_all(body.as_bytes());
    }
}
