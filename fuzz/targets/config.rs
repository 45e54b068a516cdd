//! Whole configs in the four syntaxes. Their tag patterns and filters are then applied; no input or output starts.

#![no_main]

use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use skidway_engine::{Action, Pipeline, Processor, Target};
use skidway_fluentd_base::{Destination, Fallback, Formatter, Parser, Unbuilt};
use skidway_fuzz::{check_batch, choose, confine, sample_batch, scratch};
use skidway_options::{Diagnostics, Place, Source};
use skidway_plugin::{Build, Filter, FilterContext, Input, Plugin, Release};

libfuzzer_sys::fuzz_target!(init: confine(), |input: &[u8]| {
    choose(input, &[
        |text| check(fluent_bit, "main.conf", text),
        |text| check(fluent_bit, "main.yaml", text),
        |text| check(fluentd, "main.conf", text),
        |text| check(fluentd, "main.yaml", text),
    ]);
});

/// Plugins that can use the network are left out, as are filters that print.
const INPUTS_AND_OUTPUTS: [&str; 9] =
    ["dummy", "sample", "stdin", "tail", "file", "null", "stdout", "detect_exceptions", "rewrite_tag_filter"];

fn ends<T: ?Sized>(lists: &[&[Plugin<T>]]) -> &'static [Plugin<T>] {
    only(lists, |name| INPUTS_AND_OUTPUTS.contains(&name))
}

fn filters<T: ?Sized>(lists: &[&[Plugin<T>]]) -> &'static [Plugin<T>] {
    only(lists, |name| name != "stdout")
}

fn only<T: ?Sized>(lists: &[&[Plugin<T>]], keep: fn(&str) -> bool) -> &'static [Plugin<T>] {
    let kept = lists.iter().copied().flatten().filter(|plugin| keep(plugin.name));
    kept.map(|plugin| Plugin { ..*plugin }).collect::<Vec<_>>().leak()
}

fn command_line() -> Place {
    Place::new(&Source::new("command line", ""), 0)
}

fn fluent_bit(path: &Path, diagnostics: &mut Diagnostics) -> Option<Pipeline> {
    use skidway_fluent_bit::{Document, Invocation, Registry, load};
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry {
        inputs: Vec::from_iter(ends(&[skidway_inputs::INPUTS, skidway_tail::INPUTS])),
        filters: Vec::from_iter(filters(&[
            skidway_filters::FILTERS,
            skidway_multiline::FILTERS,
            skidway_parsers::FILTERS,
        ])),
        processors: Vec::from_iter(filters(&[skidway_filters::PROCESSORS, skidway_sql::PROCESSORS])),
        outputs: Vec::from_iter(ends(&[skidway_outputs::OUTPUTS])),
    });
    let invocation =
        Invocation { config_file: Some(path.into()), settings: Document::default(), place: command_line() };
    Some(load(invocation, &REGISTRY, diagnostics)?.pipeline)
}

fn fluentd(path: &Path, diagnostics: &mut Diagnostics) -> Option<Pipeline> {
    use skidway_fluentd_base::Registry;
    use {skidway_fluentd_filters as routing, skidway_fluentd_formats as formats, skidway_fluentd_io as io};
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry {
        inputs: vec![ends(&[formats::INPUTS, io::INPUTS])].leak(),
        filters: vec![filters(&[formats::FILTERS, routing::FILTERS, skidway_fluentd_transform::FILTERS])].leak(),
        outputs: vec![ends(&[skidway_fluentd::OUTPUTS, routing::OUTPUTS, io::OUTPUTS])].leak(),
        parsers: &[formats::PARSERS],
        formatters: &[formats::FORMATTERS],
    });
    let invocation = skidway_fluentd::Invocation {
        config_file: path.into(),
        is_yaml: None,
        inline_config: None,
        system: Vec::new(),
        ruby: Default::default(),
        place: command_line(),
    };
    Some(skidway_fluentd::load(invocation, *REGISTRY, Rc::new(NoRuby), diagnostics)?.pipeline)
}

struct NoRuby;

macro_rules! find_none {
    ($($kind:ident: $built:ty),+) => {$(
        fn $kind(&self, _name: &str, _build: &mut Build<'_>) -> Result<Box<$built>, Unbuilt> {
            Err(Unbuilt::NotFound("there is no Ruby".into()))
        }
    )+};
}

impl Fallback for NoRuby {
    find_none!(input: dyn Input, filter: dyn Filter, output: Destination, parser: dyn Parser, formatter: dyn Formatter);
}

/// A config loads or says why not, and one that loads still does with a byte order mark and CRLF.
fn check(load: fn(&Path, &mut Diagnostics) -> Option<Pipeline>, name: &str, text: &[u8]) {
    let path = scratch(name);
    let load_text = |text: &[u8]| {
        let mut diagnostics = Diagnostics::default();
        fs::write(&path, text).unwrap();
        let loaded = load(&path, &mut diagnostics);
        assert_eq!(loaded.is_none(), diagnostics.error_count() > 0, "{diagnostics}");
        loaded.ok_or(diagnostics.to_string())
    };
    let loaded = load_text(text);
    skidway_fluentd::is_fluentd_config(&path);
    let Ok(pipeline) = loaded else { return };
    if let Some(text) = str::from_utf8(text).ok().filter(|text| !text.contains(['\r', '\u{feff}'])) {
        assert_eq!(load_text(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()).err(), None);
    }
    pipeline.inputs.into_iter().flat_map(|input| input.processors).for_each(apply);
    for rule in pipeline.labels.into_iter().flat_map(|(_, rules)| rules) {
        ["", "a", "app.web.größe"].into_iter().for_each(|tag| _ = (rule.matcher)(tag));
        if let Action::Filter(processor) | Action::Take(Target::Consumer(processor)) = rule.action {
            apply(processor);
        }
    }
}

fn apply(Processor { mut filter, condition, .. }: Processor) {
    let (mut batch, mut context) = (sample_batch(), FilterContext::default());
    if let Some(condition) = condition {
        batch.records.iter().for_each(|record| _ = condition.holds(&batch.store, None, record));
    }
    filter.apply(&mut batch, &mut context);
    let released = filter.release(Release::All).into_iter().map(|(batch, _)| batch);
    released.chain(context.retagged).chain([batch]).for_each(|batch| _ = check_batch(&batch));
}
