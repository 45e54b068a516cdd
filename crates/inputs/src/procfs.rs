//! The kernel's counters under `/proc`.

use skidway_plugin::{Context, Result};

/// Names in these files need not be UTF-8.
pub fn read(path: &str) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("can't read {path}"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The next `N` words as numbers.
pub fn numbers<'a, const N: usize>(mut words: impl Iterator<Item = &'a str>) -> Option<[u64; N]> {
    let mut numbers = [0; N];
    for number in &mut numbers {
        *number = words.next()?.parse().ok()?;
    }
    Some(numbers)
}

/// How much a counter has grown. One that is lower than before has started again from zero.
pub fn growth(before: u64, now: u64) -> u64 {
    now.checked_sub(before).unwrap_or(now)
}

#[derive(Debug, PartialEq, Eq)]
pub struct Process {
    pub user_ticks: u64,
    pub system_ticks: u64,
    pub resident_pages: u64,
}

impl Process {
    pub fn read(pid: u32) -> Result<Process> {
        let path = format!("/proc/{pid}/stat");
        Process::parse(&read(&path)?).with_context(|| format!("{path} has an unknown form"))
    }

    fn parse(stat: &str) -> Option<Process> {
        // Fields count from 1, as in proc(5). The second is the name, which may hold anything.
        let from_third = stat.rsplit_once(')')?.1;
        let from_field = |field: usize| from_third.split_whitespace().skip(field - 3);
        let ([user_ticks, system_ticks], [resident_pages]) = (numbers(from_field(14))?, numbers(from_field(24))?);
        Some(Process { user_ticks, system_ticks, resident_pages })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_of_a_process_may_look_like_fields() {
        let stat = "7 (a) S 1 (b) S 1 7 7 0 -1 4194560 90 0 1 0 31 17 0 0 20 0 1 0 55 8000000 412 1844 1";
        assert_eq!(Process::parse(stat), Some(Process { user_ticks: 31, system_ticks: 17, resident_pages: 412 }));
        assert_eq!(Process::parse("7 (a) S 1"), None);
    }
}
