//! The small languages inside configs. An input is an expression, and perhaps a text or a record to apply it to.

#![no_main]

use skidway_fluentd_base::{RecordKey, Strftime, Zone};
use skidway_fuzz::{check_batch, check_value, choose, confine, sample_batch, two_parts};
use skidway_options::{Diagnostics, OptionValue, Section};
use skidway_plugin::{Build, FilterContext, Instance, Level, Log, Stop, testing};
use skidway_record::{Batch, Record, Time, Value, json};
use skidway_regex::{Captures, Regex};
use skidway_ruby_expr::{Expression, Script, evaluate_embedded};
use skidway_select::{Accessor, Scope, Template};
use skidway_sql::Dialect;

libfuzzer_sys::fuzz_target!(init: confine(), |input: &[u8]| choose(input, &[regex, select, strftime, ruby, sql]));

/// The sample records, and this one if it is a JSON object.
fn batch_with(object: &[u8]) -> Batch {
    let mut batch = sample_batch();
    let text = batch.store.add_text(object);
    let body = json::parse(&mut batch.store, text).ok().and_then(Value::as_map);
    batch.records.extend(body.map(|body| Record::new(Time::default(), body)));
    batch
}

fn regex(input: &[u8]) {
    let ((pattern, subject), mut captures) = (two_parts(input), Captures::new());
    let Ok(regex) = Regex::from_config(&pattern) else { return };
    let (Ok(found), Ok(is_match)) = (regex.captures(subject, &mut captures), regex.is_match(subject)) else { return };
    assert_eq!(found, is_match);
    let numbered = (0..=regex.group_count()).map(|number| captures.get(number));
    let named = regex.named_groups().iter().map(|group| regex.named(&captures, &group.name));
    for range in numbered.chain(named).flatten().filter(|_| found) {
        assert!(subject.get(range.clone()).is_some(), "{range:?}");
    }
}

fn select(input: &[u8]) {
    let (text, object) = two_parts(input);
    let Batch { mut store, records, .. } = batch_with(object);
    let (template, accessor, key) = (Template::parse(&text), Accessor::parse(&text), RecordKey::parse(&text));
    for Record { mut body, .. } in records {
        if let Ok(template) = &template {
            let mut rendered = Vec::new();
            template.render(Scope::new("a.b.c", &store, body), &mut rendered);
            assert!(rendered.starts_with(template.literal_prefix().as_bytes()));
        }
        accessor.iter().filter_map(|it| it.get(&store, body)).for_each(|value| _ = check_value(&store, value));
        if let Ok(key) = &key {
            let was_there = key.get(&store, body).is_some();
            key.set(&mut store, &mut body, Value::Int(42));
            assert!(!was_there || matches!(key.get(&store, body), Some(Value::Int(42))));
            key.remove(&mut store, &mut body);
            check_value(&store, Value::Map(body));
        }
    }
}

/// What is kept from one time changes nothing about the next.
fn strftime(input: &[u8]) {
    let (format, zone) = two_parts(input);
    let Ok(Zone(zone)) = Zone::parse(&String::from_utf8_lossy(zone)) else { return };
    let mut used = Strftime::new(&format, zone.clone());
    for (seconds, nanos) in [(1_709_287_200, 0), (1_709_287_200, 999_999_999), (-1, 5), (i64::MAX, 0), (i64::MIN, 0)] {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        used.write(&mut first, Time::new(seconds, nanos));
        Strftime::new(&format, zone.clone()).write(&mut second, Time::new(seconds, nanos));
        assert_eq!(first, second);
    }
}

/// Code that isn't native fails, as Ruby can't be started.
fn ruby(input: &[u8]) {
    let (code, object) = two_parts(input);
    let expressions = vec![Expression { code: code.clone(), written: code.clone() }];
    let scope = skidway_ruby_expr::Scope::RecordTransformer;
    let Ok(mut script) = Script::compile(expressions, scope, Log::new("test", Level::Off), Stop::default()) else {
        return;
    };
    let _ = evaluate_embedded(&code);
    let mut batch = batch_with(object);
    let _ = script.run(&mut batch, |store, _, _, values| {
        check_value(store, values[0]);
        Ok(())
    });
    check_batch(&batch);
}

fn sql(input: &[u8]) {
    let (query, object) = two_parts(input);
    for dialect in [Dialect::Task, Dialect::Command] {
        let _ = skidway_sql::parse(&query, dialect).map_err(|error| error.to_string());
    }
    let mut section = Section::from_lines("sql", "query");
    skidway_fluentd_base::set_entry(&mut section, "query", &query);
    let instance = Instance { name: "sql.0".into(), tag: "test".into(), log: Log::new("test", Level::Off) };
    let (environment, diagnostics) = (&mut testing::environment(), &mut Diagnostics::default());
    let build = &mut Build { section: &section, instance, environment, diagnostics };
    let Ok(mut processor) = (skidway_sql::PROCESSORS[0].build)(build) else { return };
    let mut batch = batch_with(object);
    processor.apply(&mut batch, &mut FilterContext::default());
    check_batch(&batch);
}
