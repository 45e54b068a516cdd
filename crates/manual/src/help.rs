//! A command's `--help`, taken apart.

/// No term is indented this far, so such a line goes on with the row above it.
const CONTINUATION_INDENT: usize = 8;

pub struct Help<'a> {
    /// The ways to call it, each starting with `skidway`.
    pub(crate) usages: Vec<&'a str>,
    pub(crate) blocks: Vec<Block<'a>>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Block<'a> {
    Heading(&'a str),
    Paragraph(String),
    /// Lines to show as they are.
    Example(&'a str),
    /// Options that share a row, and their meaning.
    Flags(Vec<Flag<'a>>, String),
    /// A term that is no option, and its meaning.
    Row(&'a str, String),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Flag<'a> {
    /// Each with its dashes.
    pub names: Vec<&'a str>,
    /// What its value is called, if it takes one.
    pub value: Option<&'a str>,
}

impl<'a> Help<'a> {
    pub fn parse(text: &'a str) -> Help<'a> {
        let mut help = Help { usages: Vec::new(), blocks: Vec::new() };
        for paragraph in text.split("\n\n") {
            match paragraph.strip_prefix("Usage:") {
                Some(usages) => help.usages.extend(usages.lines().map(str::trim)),
                None if paragraph.starts_with(' ') => help.blocks.push(Block::Example(paragraph.trim_end())),
                None => help.add(paragraph),
            }
        }
        help
    }

    fn add(&mut self, mut paragraph: &'a str) {
        if let Some((title, rest)) = paragraph.split_once(":\n").filter(|(title, _)| !title.contains('\n')) {
            self.blocks.push(Block::Heading(title));
            paragraph = rest;
        }
        let first = self.blocks.len();
        for line in paragraph.lines() {
            let (text, indent) = (line.trim(), line.len() - line.trim_start().len());
            let block = match (indent, text.split_once("  "), self.blocks[first..].last_mut()) {
                (1..CONTINUATION_INDENT, ..) if text.starts_with('-') => read_flags(text),
                (1..CONTINUATION_INDENT, Some((term, meaning)), _) => Block::Row(term, meaning.trim().into()),
                (_, _, Some(Block::Paragraph(before)))
                | (CONTINUATION_INDENT.., _, Some(Block::Flags(_, before) | Block::Row(_, before))) => {
                    *before = format!("{before} {text}").trim().into();
                    continue;
                }
                _ => Block::Paragraph(text.into()),
            };
            self.blocks.push(block);
        }
    }

    /// Each option, with its meaning.
    pub(crate) fn flags(&self) -> Vec<(&Flag<'a>, &str)> {
        let mut all = Vec::new();
        for block in &self.blocks {
            if let Block::Flags(flags, meaning) = block {
                all.extend(flags.iter().map(|flag| (flag, meaning.as_str())));
            }
        }
        all
    }

    /// The subcommands that its usages name, each with the words that may come next, as in `buffer inspect`.
    pub fn commands(&self) -> Vec<(&'a str, Vec<&'a str>)> {
        let mut commands: Vec<(&str, Vec<&str>)> = Vec::new();
        for usage in &self.usages {
            let mut words = usage.split(' ').skip(1).map_while(|word| Some(literals(word)).filter(|it| !it.is_empty()));
            let (names, actions) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
            for name in names {
                match commands.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, known)) => known.extend(&actions),
                    None => commands.push((name, actions.clone())),
                }
            }
        }
        commands
    }
}

/// The choices of `text|json`; none for a placeholder such as `FILE`.
pub(crate) fn literals(word: &str) -> Vec<&str> {
    if word.starts_with(|first: char| first.is_ascii_lowercase()) { word.split('|').collect() } else { Vec::new() }
}

/// Reads `-c, --config FILE  Its meaning`, or `-R FILE, -e FILE  Theirs`. One blank leads to a value, and more to the
/// meaning.
fn read_flags(mut rest: &str) -> Block<'_> {
    let (mut flags, mut names) = (Vec::new(), Vec::new());
    loop {
        let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
        let bare = word.trim_end_matches(',');
        rest = after;
        if word.starts_with('-') {
            names.push(bare);
            continue;
        }
        flags.push(Flag { names: std::mem::take(&mut names), value: Some(bare).filter(|value| !value.is_empty()) });
        if !word.ends_with(',') {
            return Block::Flags(flags, rest.trim().into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\
Usage: skidway letters list|show [ID]...
       skidway sql QUERY
       skidway -c FILE

One
paragraph.

Options:
  -c, --config FILE The config,
                    on two lines
      --all         A switch
  -R FILE, -e
                    Two options
  list              A row

Like this:

  - a: b
";

    #[test]
    fn a_help_text_is_taken_apart() {
        let help = Help::parse(TEXT);
        assert_eq!(help.commands(), [("letters", vec!["list", "show"]), ("sql", vec![])]);
        let flag = |names: &[&'static str], value| Flag { names: names.to_vec(), value };
        let expected = [
            Block::Paragraph("One paragraph.".into()),
            Block::Heading("Options"),
            Block::Flags(vec![flag(&["-c", "--config"], Some("FILE"))], "The config, on two lines".into()),
            Block::Flags(vec![flag(&["--all"], None)], "A switch".into()),
            Block::Flags(vec![flag(&["-R"], Some("FILE")), flag(&["-e"], None)], "Two options".into()),
            Block::Row("list", "A row".into()),
            Block::Paragraph("Like this:".into()),
            Block::Example("  - a: b"),
        ];
        assert_eq!(help.blocks, expected);
    }
}
