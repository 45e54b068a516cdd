//! The `fluentbit.io/parser` and `fluentbit.io/exclude` annotations.

use skidway_options::OptionValue;
use skidway_parsers::{Parser, Parsers};
use skidway_plugin::{Level, Log};
use skidway_record::{Fields, Store};

use crate::layout::Facts;

/// What a pod asks for one stream of a container.
#[derive(Default)]
pub struct Wish {
    pub parser: Option<Parser>,
    excludes: Option<bool>,
}

impl Wish {
    pub fn excludes(&self) -> bool {
        self.excludes == Some(true)
    }
}

#[derive(Default)]
pub struct Wishes {
    /// For `stdout`, `stderr`, and records of neither, which get what those two agree on. `None` if there are none.
    by_stream: Option<[Wish; 3]>,
}

/// What pods may ask for.
pub struct Permissions {
    pub parsers: Option<Parsers>,
    pub allows_exclude: bool,
}

impl Wishes {
    pub fn read(facts: &Facts<'_>, permissions: &Permissions, log: &Log) -> Wishes {
        let mut streams = <[Wish; 2]>::default();
        for (key, value) in facts.pod.iter().flat_map(|pod| pod.annotations.iter().flatten()) {
            let Some(request) = key.strip_prefix("fluentbit.io/") else { continue };
            if let Err(why) = grant(request, value, facts.identity.container.as_deref(), permissions, &mut streams) {
                let [namespace, pod] = [&facts.identity.namespace, &facts.identity.pod].map(|name| name.as_deref());
                let (namespace, pod) = (namespace.unwrap_or_default(), pod.unwrap_or_default());
                log.sparingly(Level::Warn, format_args!("`{key}` of the pod {namespace}/{pod} is ignored: {why}"));
            }
        }
        let [out, err] = streams;
        let is_same_parser = out.parser.as_ref().map(Parser::name) == err.parser.as_ref().map(Parser::name);
        let both = Wish {
            parser: out.parser.clone().filter(|_| is_same_parser),
            excludes: Some(out.excludes() && err.excludes()),
        };
        let has_any = [&out, &err].iter().any(|wish| wish.parser.is_some() || wish.excludes());
        Wishes { by_stream: has_any.then_some([out, err, both]) }
    }

    #[inline]
    pub fn of(&self, store: &Store, body: Fields) -> Option<&Wish> {
        let [out, err, both] = self.by_stream.as_ref()?;
        Some(match store.get(body, b"stream").and_then(|stream| store.str(stream)) {
            Some(b"stdout") => out,
            Some(b"stderr") => err,
            _ => both,
        })
    }
}

/// `request` is `parser` or `exclude`, then perhaps `_STREAM`, then perhaps `-CONTAINER`. One for a container
/// overrides the others, of which the first counts.
fn grant(
    request: &str,
    value: &str,
    container: Option<&str>,
    permissions: &Permissions,
    streams: &mut [Wish; 2],
) -> Result<(), String> {
    let (request, target) = request.split_once('-').map_or((request, None), |(start, target)| (start, Some(target)));
    let (what, streams) = match request.split_once('_') {
        None => (request, &mut streams[..]),
        Some((what, "stdout")) => (what, &mut streams[..1]),
        Some((what, "stderr")) => (what, &mut streams[1..]),
        Some(_) => return Err("the stream is neither stdout nor stderr".into()),
    };
    if target.is_some() && target != container {
        return Ok(());
    }
    match what {
        "parser" => {
            let parsers = permissions.parsers.as_ref().ok_or("`k8s-logging.parser` is off")?;
            let parser = parsers.get(value).ok_or_else(|| format!("there is no parser `{value:.100}`"))?;
            let open = streams.iter_mut().filter(|wish| target.is_some() || wish.parser.is_none());
            open.for_each(|wish| wish.parser = Some(parser.clone()));
        }
        "exclude" if permissions.allows_exclude => {
            let open = streams.iter_mut().filter(|wish| target.is_some() || wish.excludes.is_none());
            open.for_each(|wish| wish.excludes = Some(bool::parse(value) == Ok(true)));
        }
        "exclude" => return Err("`k8s-logging.exclude` is off".into()),
        _ => return Err("it is neither `parser` nor `exclude`".into()),
    }
    Ok(())
}
