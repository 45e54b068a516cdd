//! libpq's password file: lines of `host:port:database:user:password`, where `*` stands for anything.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use skidway_plugin::{Level, Log};

pub(crate) fn look_up(path: &Path, wanted: [&str; 4], log: &Log) -> Option<String> {
    if path.metadata().ok()?.permissions().mode() & 0o077 != 0 {
        log.sparingly(Level::Warn, format_args!("{} is ignored, as others have access to it", path.display()));
        return None;
    }
    find(&std::fs::read_to_string(path).ok()?, wanted)
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let fits = |fields: &Vec<String>| fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.map(fields).filter(fits).find_map(|fields| fields.into_iter().nth(4))
}

fn fields(line: &str) -> Vec<String> {
    let (mut chars, mut fields, mut field) = (line.chars(), Vec::new(), String::new());
    while let Some(next) = chars.next() {
        match next {
            '\\' => field.push(chars.next().unwrap_or('\\')),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(next),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_fits_gives_the_password() {
        let text = "#db:*:*:*:old\r\n\r\ndb:5433:*:*:other\r\ndb:*:logs:me:a\\:b\r\n*:*:*:me:any\r\n";
        assert_eq!(find(text, ["db", "5432", "logs", "me"]).as_deref(), Some("a:b"));
        assert_eq!(find(text, ["far", "5432", "logs", "me"]).as_deref(), Some("any"));
        assert_eq!(find(text, ["db", "5432", "logs", "you"]), None);
    }
}
