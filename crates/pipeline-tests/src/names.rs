//! How a test file names inputs and outputs.

use skidway_options::suggestion;

/// A plugin, and the name of one use of it: its alias, else such as `stdout.0`.
pub(crate) type Use<'a> = (&'a str, &'a str);

/// The plugin will do for a name if it is used once, or if only one use of it has no alias.
fn position(all: &[Use<'_>], name: &str) -> Option<usize> {
    let only = |fits: &dyn Fn(&Use<'_>) -> bool| {
        let mut fitting = (0..all.len()).filter(|&at| fits(&all[at]));
        fitting.next().filter(|_| fitting.next().is_none())
    };
    (all.iter().position(|(_, known)| *known == name))
        .or_else(|| only(&|(plugin, _)| *plugin == name))
        .or_else(|| only(&|it| it.0 == name && is_numbered(it)))
}

fn is_numbered((plugin, name): &Use<'_>) -> bool {
    name.rsplit_once('.').is_some_and(|(start, number)| start == *plugin && number.parse::<u32>().is_ok())
}

/// Each one's name, without a number where it needs none.
pub(crate) fn shortest<'a>(all: &[Use<'a>]) -> Vec<&'a str> {
    let is_plain = |at: usize| is_numbered(&all[at]) && position(all, all[at].0) == Some(at);
    (0..all.len()).map(|at| if is_plain(at) { all[at].0 } else { all[at].1 }).collect()
}

/// `kind` is "input" or "output". An error says which names there are.
pub(crate) fn find(all: &[Use<'_>], kind: &str, name: &str) -> Result<usize, String> {
    position(all, name).ok_or_else(|| {
        let of_plugin: Vec<_> = all.iter().copied().filter(|(plugin, _)| *plugin == name).collect();
        if of_plugin.is_empty() {
            return format!("the config has no {kind} `{name}`, only {}{}", list(all), suggestion(name, shortest(all)));
        }
        format!("the config has several `{name}` {kind}s; name one of {}", list(&of_plugin))
    })
}

pub(crate) fn list(all: &[Use<'_>]) -> String {
    shortest(all).iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
