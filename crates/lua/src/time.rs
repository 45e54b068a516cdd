//! A record's time, to Lua and back.

use std::ops::RangeInclusive;

use skidway_record::Time;

use crate::stack::{Item, Slot, Stack};

/// The years 1 to 9999. A time beyond them is a mistake, most often milliseconds given for seconds.
const SECONDS: RangeInclusive<f64> = -62_135_596_800.0..=253_402_300_799.0;

pub fn push(stack: &mut Stack, time: Time, as_table: bool) {
    if !as_table {
        stack.push_number(time.as_f64());
        return;
    }
    let table = stack.push_table(0, 2);
    for (name, number) in [("sec", time.seconds() as f64), ("nsec", time.nanos().into())] {
        stack.push_str(name.as_bytes());
        stack.push_number(number);
        stack.set_field(table);
    }
}

/// Takes either form. The number that stood for `old` gives `old` back, with the nanoseconds that it lost.
pub fn read(stack: &mut Stack, slot: Slot, old: Time) -> Option<Time> {
    if !matches!(stack.get(slot), Item::Table) {
        return match stack.get(slot).to_number()? {
            seconds if seconds == old.as_f64() => Some(old),
            seconds => Time::from_f64(seconds).filter(|_| SECONDS.contains(&seconds)),
        };
    }
    let [seconds, nanos] = ["sec", "nsec"].map(|name| stack.push_field(slot, name));
    let nanos = match stack.get(nanos) {
        Item::Nil => 0.0,
        item => item.to_number()?.trunc(),
    };
    let seconds = stack.get(seconds).to_number()?.trunc() + nanos.div_euclid(1e9);
    SECONDS.contains(&seconds).then(|| Time::new(seconds as i64, nanos.rem_euclid(1e9) as u32))
}
