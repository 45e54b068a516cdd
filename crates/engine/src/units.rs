//! Amounts as messages show them.

pub fn records(count: usize) -> String {
    format!("{count} record{}", if count == 1 { "" } else { "s" })
}

pub fn bytes(count: u64) -> String {
    match count.checked_ilog(1024).unwrap_or(0).min(4) {
        0 => format!("{count} bytes"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
            format!("{:.1} {unit}", count as f64 / 1024f64.powi(power as i32))
        }
    }
}
