//! Compares the native results with those of a real Ruby, on generated expressions and records.

use std::collections::HashSet;
use std::io::Write;
use std::process::{Command, Stdio};

use skidway_record::json::{self, Writer};
use skidway_record::{Record, Store, Time, Value};

use super::generate::{FORMS, Generator};
use crate::eval::{Machine, Memory};
use crate::syntax::{Pool, Scope, parse};
use crate::value::Failure;

const COUNT: usize = 8000;

fn dump(store: &Store, value: Value) -> String {
    match value {
        Value::Null => "nil".into(),
        Value::Float(number) if number.is_nan() => "NaN".into(),
        Value::Float(number) => format!("f{:016x}", number.to_bits()),
        Value::Str(text) => {
            let show = |&byte: &u8| {
                if matches!(byte, b' '..=b'~') { char::from(byte).into() } else { format!("<{byte:02x}>") }
            };
            format!("'{}'", store.text(text).iter().map(show).collect::<String>())
        }
        Value::Array(items) => {
            let items: Vec<_> = store.fields(items).iter().map(|item| dump(store, item.value)).collect();
            format!("[{}]", items.join(","))
        }
        Value::Map(map) => {
            let pairs = store.fields(map).iter().map(|field| [Value::Str(field.key), field.value]);
            let pairs: Vec<_> = pairs.map(|pair| pair.map(|value| dump(store, value)).join(":")).collect();
            format!("{{{}}}", pairs.join(","))
        }
        other => json::to_string(store, other),
    }
}

/// `None` if the code or the record would be left to Ruby.
fn natively(code: &str, record: &str) -> Option<String> {
    let (mut pool, mut store, mut memory) = (Pool::default(), Store::default(), Memory::default());
    let tree = parse(code, Scope::Transformer, &mut pool).ok()?;
    let text = store.add_text(record);
    let body = json::parse(&mut store, text).unwrap().as_map().unwrap();
    let mut machine = Machine::new(&mut store, &mut memory, &pool, "app.web");
    let record = machine.begin(&Record::new(Time::new(1_709_287_200, 123_456_789), body));
    let outcome = machine.run(&tree).and_then(|value| Ok([machine.export(value)?, machine.export(record)?]));
    match outcome.map_err(|failure| *failure) {
        Ok(both) => Some(format!("[{}]", both.map(|value| dump(&store, value)).join(","))),
        Err(Failure::Raised { class, .. }) => Some(class.into()),
        Err(_) => None,
    }
}

fn in_ruby(input: &[u8]) -> String {
    let mut command = Command::new("ruby");
    command.args(["-W0", "-Eutf-8", "-e", include_str!("oracle.rb")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut ruby = command.spawn().expect("this test needs `ruby`");
    ruby.stdin.take().unwrap().write_all(input).unwrap();
    let output = ruby.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn native_results_are_rubys() {
    let seed = std::env::var("SKIDWAY_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut generator, mut cases, mut input, mut native_forms) =
        (Generator::new(seed), vec![], vec![], HashSet::new());
    for form in FORMS.iter().flat_map(|(_, forms)| forms.lines()).cycle().take(COUNT) {
        let (code, record) = (generator.expression(form), generator.record());
        let Some(result) = natively(&code, &record) else { continue };
        native_forms.extend(result.starts_with('[').then_some(form));
        for (before, text) in [(b'[', &code), (b',', &record)] {
            input.push(before);
            Writer::UTF8.string(&mut input, text.as_bytes());
        }
        input.extend(b"]\n");
        cases.push((code, record, result));
    }
    let expected = in_ruby(&input);
    assert_eq!(expected.lines().count(), cases.len());
    let wrong = cases.iter().zip(expected.lines()).filter(|((.., result), expected)| result != expected);
    let mut wrong: Vec<_> = wrong
        .map(|((code, record, result), expected)| format!("{code}\n  on {record}\n  ours {result}\n  Ruby {expected}"))
        .collect();
    wrong.sort_by_key(|report| report.find('\n'));
    assert!(wrong.is_empty(), "{} differ, such as:\n{}", wrong.len(), wrong[..wrong.len().min(12)].join("\n"));
    assert!(cases.len() > COUNT * 3 / 4, "only {} were native", cases.len());
    let never: Vec<_> =
        FORMS.iter().flat_map(|(_, forms)| forms.lines()).filter(|form| !native_forms.contains(form)).collect();
    assert!(never.is_empty(), "these never gave a value natively: {never:?}");
}
