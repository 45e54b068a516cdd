//! The man page, in roff.

use crate::help::{Block, Flag, Help};

/// `main` and `fluentd` are the two products' command lines.
pub fn man_page(version: &str, main: &Help<'_>, fluentd: &Help<'_>, commands: &[Help<'_>]) -> String {
    let mut page = format!(".TH SKIDWAY 1 \"\" \"Skidway {version}\"\n.ad l\n.nh\n");
    page += ".SH NAME\nskidway \\- a log processor that runs Fluent Bit and Fluentd configs\n.SH SYNOPSIS\n";
    let own_usages = main.usages.iter().filter(|usage| usage.starts_with("skidway -"));
    page += &usages(own_usages.chain(commands.iter().flat_map(|command| &command.usages)));
    page += &format!(".SH DESCRIPTION\n{}.SH WITH A FLUENTD CONFIG\n{}", body(main), body(fluentd));
    for command in commands {
        let names: Vec<_> = command.commands().iter().map(|(name, _)| name.to_uppercase()).collect();
        page += &format!(".SH {}\n{}{}", escape(&names.join(", ")), usages(command.usages.iter()), body(command));
    }
    without_idle_breaks(&page) + include_str!("closing.roff")
}

/// A heading starts a paragraph itself.
fn without_idle_breaks(page: &str) -> String {
    let with_previous = page.lines().zip([""].into_iter().chain(page.lines()));
    let kept = with_previous.filter(|(line, previous)| !(*line == ".PP" && previous.starts_with(".S")));
    kept.flat_map(|(line, _)| [line, "\n"]).collect()
}

fn usages<'a>(usages: impl Iterator<Item = &'a &'a str>) -> String {
    usages.map(|usage| format!(".HP\n{}\n", escape(usage))).collect()
}

fn body(help: &Help<'_>) -> String {
    let block = |block: &Block<'_>| match block {
        Block::Heading(title) => format!(".SS {}\n", escape(title)),
        Block::Paragraph(text) => format!(".PP\n{}\n", escape(text)),
        Block::Example(text) => format!(".PP\n.nf\n{}\n.fi\n", escape(text)),
        Block::Flags(flags, meaning) => {
            format!(".TP\n{}\n{}\n", flags.iter().map(flag).collect::<Vec<_>>().join(", "), escape(meaning))
        }
        Block::Row(term, meaning) => format!(".TP\n\\fB{}\\fR\n{}\n", escape(term), escape(meaning)),
    };
    help.blocks.iter().map(block).collect()
}

fn flag(Flag { names, value }: &Flag<'_>) -> String {
    let value = value.map(|value| format!(" \\fI{}\\fR", escape(value))).unwrap_or_default();
    format!("\\fB{}\\fR{value}", escape(&names.join(", ")))
}

/// Text between backticks becomes bold.
fn escape(text: &str) -> String {
    let text = text.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq").replace('"', "\\(dq");
    let marked = text.split('`').zip([false, true].into_iter().cycle());
    let text: String =
        marked.map(|(part, is_code)| if is_code { format!("\\fB{part}\\fR") } else { part.into() }).collect();
    if text.starts_with('.') { format!("\\&{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_never_becomes_a_request() {
        assert_eq!(escape(r".so `a-b` \n 'c'"), r"\&.so \fBa\-b\fR \en \(aqc\(aq");
    }
}
