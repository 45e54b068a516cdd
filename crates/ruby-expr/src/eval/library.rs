//! The methods of constants, such as `ENV.fetch`.

use std::ffi::OsStr;
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use skidway_record::Time;

use super::strings::utf8;
use super::time::Moment;
use super::{Machine, time_parse};
use crate::methods::Function;
use crate::value::{Outcome, Val, raise, unsure};

/// There is one worker.
pub(super) const WORKER_ID: &str = "0";

pub(super) static HOSTNAME: LazyLock<String> = LazyLock::new(skidway_fluentd_base::hostname);

impl Machine<'_> {
    pub(super) fn call_function(&mut self, function: Function, arguments: &[Val]) -> Outcome {
        let string = |index: usize| utf8(self.store, arguments[index].text()?);
        Ok(match function {
            Function::EnvIndex => self.environment(arguments[0])?.unwrap_or(Val::Nil),
            Function::EnvHasKey => Val::Bool(self.environment(arguments[0])?.is_some()),
            Function::EnvFetch => match self.environment(arguments[0])?.or(arguments.get(1).copied()) {
                Some(value) => value,
                None => return self.key_not_found(arguments[0]),
            },
            Function::FileBasename => match string(0)?.trim_end_matches('/') {
                path if path.is_empty() || path.contains('\0') => return unsure("the base name of this path"),
                path => Val::Str(arguments[0].text()?.slice(path.rfind('/').map_or(0, |at| at + 1)..path.len())),
            },
            Function::FileJoin => Val::Str(self.build(|this, out| this.join_paths(out, arguments))?),
            Function::Hostname => Val::Str(self.store.add_text(&*HOSTNAME)),
            Function::IpAddrNew if matches!(arguments, [Val::Str(_)]) => ip_address(string(0)?)?,
            Function::IpAddrNew => return unsure("an address that is no string"),
            Function::JsonGenerate => self.generate_json(arguments[0])?,
            Function::JsonParse => self.parse_json(arguments[0].text()?)?,
            Function::DateToday => Val::Date(Moment::local(Time::now()).civil()?.date()),
            Function::TimeNow => self.add_time(Moment::local(Time::now())),
            Function::TimeAt => self.time_at(arguments[0])?,
            Function::TimeParse => self.add_time(time_parse::parse(string(0)?)?),
            Function::TimeStrptime => self.add_time(time_parse::strptime(string(0)?, string(1)?)?),
        })
    }

    fn environment(&mut self, name: Val) -> Outcome<Option<Val>> {
        let name = self.store.text(name.text()?);
        if name.contains(&0) {
            return raise("ArgumentError", "bad environment variable name: contains null byte");
        }
        Ok(std::env::var_os(OsStr::from_bytes(name)).map(|value| Val::Str(self.store.add_text(value.as_bytes()))))
    }

    fn join_paths(&self, out: &mut Vec<u8>, parts: &[Val]) -> Outcome<()> {
        for (index, part) in parts.iter().enumerate() {
            let part = match *part {
                Val::Array(_) => return unsure("an array in `File.join`"),
                other => self.store.text(other.text()?),
            };
            if part.contains(&0) {
                return raise("ArgumentError", "string contains null byte");
            } else if part.starts_with(b"/") {
                while out.pop_if(|last| *last == b'/').is_some() {}
            } else if index > 0 && !out.ends_with(b"/") {
                out.push(b'/');
            }
            out.extend_from_slice(part);
        }
        Ok(())
    }
}

fn ip_address(text: &str) -> Outcome {
    match text.parse::<IpAddr>() {
        Ok(address) if address.is_ipv4() || !text.contains('.') => Ok(Val::IpAddr { is_v6: address.is_ipv6() }),
        Err(_) if !text.contains([':', '/', '[', '%', '\n']) => raise("IPAddr::InvalidAddressError", "invalid address"),
        _ => unsure("this form of address"),
    }
}
