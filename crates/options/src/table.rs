use crate::{Diagnostics, Entry, Node, Occurrence, OptionField, OptionValue, Reported, Section, suggestion};

/// A struct declared with [`options!`](crate::options).
pub trait Options: Sized {
    const TABLE: &'static Table;

    /// Reads the keys of this table, and leaves any others to [`unknown_keys`].
    fn read(section: &Section, diagnostics: &mut Diagnostics) -> Result<Self, Reported>;
}

/// A group of options. A plugin may have several, some of them shared with other plugins.
#[derive(Debug)]
pub struct Table {
    pub options: &'static [OptionSpec],
    /// Keys that only tune the other product's internals. A trailing `*` stands for any ending.
    pub no_effect: &'static [&'static str],
    /// Keys that would change results and are not implemented, each with the reason.
    pub refused: &'static [(&'static str, &'static str)],
    /// Whether a key that takes one value may be set again. Otherwise that is an error.
    pub last_wins: bool,
}

#[derive(Debug)]
pub struct OptionSpec {
    /// The name, then its other spellings. A trailing `*` stands for any ending.
    pub names: &'static [&'static str],
    /// The lines of the field's doc comment.
    pub help_lines: &'static [&'static str],
    pub default: Option<&'static str>,
    pub repeats: bool,
    pub kind: fn() -> String,
    pub may_be_absent: fn() -> bool,
    /// Says what is wrong with a value, if anything.
    pub check: fn(&str) -> Result<(), String>,
    /// The options within it, if it is a section.
    pub tables: &'static [&'static Table],
}

impl OptionSpec {
    pub const fn new<F: OptionField>(
        names: &'static [&'static str],
        help_lines: &'static [&'static str],
        default: &'static [&'static str],
    ) -> OptionSpec {
        OptionSpec {
            names,
            help_lines,
            default: default.first().copied(),
            repeats: F::REPEATS,
            kind: F::Value::kind,
            may_be_absent: || F::from_values(Vec::new()).is_some(),
            check: |text| F::Value::parse(text).map(drop),
            tables: F::Value::TABLES,
        }
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub fn help(&self) -> String {
        self.help_lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ")
    }

    pub fn is_required(&self) -> bool {
        self.default.is_none() && !(self.may_be_absent)()
    }

    fn is_named(&self, key: &str) -> bool {
        self.names.iter().any(|name| fits(name, key))
    }
}

impl Table {
    #[doc(hidden)]
    pub fn read_field<F: OptionField>(
        &self,
        spec: &OptionSpec,
        section: &Section,
        diagnostics: &mut Diagnostics,
    ) -> Result<F, Reported> {
        let default = spec.default.map(|text| Node::text(section.place.clone(), text));
        let entries = section.entries.iter().enumerate().filter(|(_, entry)| spec.is_named(&entry.key));
        let mut found: Vec<_> =
            entries.map(|(order, entry)| Occurrence { key: &entry.key, node: &entry.value, order }).collect();
        match found[..] {
            [] => found.extend(default.iter().map(|node| Occurrence { key: spec.name(), node, order: 0 })),
            [first, again, ..] if !F::REPEATS && !self.last_wins => {
                let message = format!("`{}` is already set at {}", again.key, first.node.place);
                return Err(diagnostics.error(&again.node.place, message));
            }
            _ => {}
        }
        F::from_values(F::read_values(&found, diagnostics)?)
            .ok_or_else(|| diagnostics.error(&section.place, format!("{} needs `{}`", section.name, spec.name())))
    }

    #[doc(hidden)]
    pub fn check_refused(&self, section: &Section, diagnostics: &mut Diagnostics) -> Result<(), Reported> {
        let mut result = Ok(());
        for entry in &section.entries {
            if let Some((_, why)) = self.refused.iter().find(|(pattern, _)| fits(pattern, &entry.key)) {
                result = Err(diagnostics.error(&entry.place, format!("`{}` is not supported: {why}", entry.key)));
            }
        }
        result
    }

    fn knows(&self, key: &str) -> bool {
        self.options.iter().any(|spec| spec.is_named(key))
            || self.no_effect.iter().chain(self.refused.iter().map(|(name, _)| name)).any(|name| fits(name, key))
    }
}

fn fits(pattern: &str, key: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => key.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)),
        None => key.eq_ignore_ascii_case(pattern),
    }
}

/// The entries that none of the tables knows, each with a message for the caller to report.
pub fn unknown_keys<'a>(section: &'a Section, tables: &[&Table]) -> Vec<(&'a Entry, String)> {
    let unknown = section.entries.iter().filter(|entry| !tables.iter().any(|table| table.knows(&entry.key)));
    unknown
        .map(|entry| {
            let options = tables.iter().flat_map(|table| table.options).flat_map(|spec| spec.names);
            let names = options.chain(tables.iter().flat_map(|table| table.no_effect));
            (entry, format!("{} has no option `{}`{}", section.name, entry.key, suggestion(&entry.key, names)))
        })
        .collect()
}

/// Reads a table whose keys are all optional and may be set again. A faulty entry is reported and then left out, so
/// that what depends on the others is checked too.
pub fn read_sound<T: Options>(section: &Section, diagnostics: &mut Diagnostics) -> T {
    let read = |entries| {
        T::read(&Section { name: String::new(), place: section.place.clone(), entries }, &mut Diagnostics::default())
    };
    T::read(section, diagnostics).unwrap_or_else(|_| {
        let is_sound = |entry: &&Entry| read(vec![(*entry).clone()]).is_ok();
        read(section.entries.iter().filter(is_sound).cloned().collect())
            .expect("entries that are sound alone are sound together")
    })
}

/// Declares a struct of options together with its [`Table`].
///
/// ```text
/// options! {
///     pub struct HeadOptions {
///         /// The file to read.
///         "file" => file: PathBuf,
///         /// How much to read.
///         "buf_size" | "another_spelling" => size: Size = "256",
///         /// The key of the file's name, if it is wanted.
///         "path_key" => path_key: Option<String>,
///         /// `KEY VALUE` to add; may repeat.
///         "record" => records: Vec<Located<Words>>,
///     }
///     no_effect: ["static_batch_size", "net.dns.*"],
///     refused: ["some_mode" => "the reason"],
///     last_wins: true,
/// }
/// ```
///
/// The last three parts are optional. See [`OptionField`] for the types that a field may have.
#[macro_export]
macro_rules! options {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident {
            $( $(#[doc = $help:literal])+ $($key:literal)|+ => $field:ident: $type:ty $(= $default:literal)? ),* $(,)?
        }
        $(no_effect: [$($no_effect:literal),* $(,)?] $(,)?)?
        $(refused: [$($refused:literal => $why:expr),* $(,)?] $(,)?)?
        $(last_wins: $last_wins:literal $(,)?)?
    ) => {
        $(#[$meta])*
        $vis struct $name {
            $( $(#[doc = $help])+ pub $field: $type, )*
        }

        impl $crate::Options for $name {
            const TABLE: &'static $crate::Table = &$crate::Table {
                options: &[$($crate::OptionSpec::new::<$type>(&[$($key),+], &[$($help),+], &[$($default)?])),*],
                no_effect: &[$($($no_effect),*)?],
                refused: &[$($(($refused, $why)),*)?],
                last_wins: false $(|| $last_wins)?,
            };

            fn read(
                section: &$crate::Section,
                diagnostics: &mut $crate::Diagnostics,
            ) -> ::std::result::Result<Self, $crate::Reported> {
                let [$($field),*] = Self::TABLE.options else { unreachable!("the table has a row for each field") };
                $( let $field = Self::TABLE.read_field($field, section, diagnostics); )*
                Self::TABLE.check_refused(section, diagnostics)?;
                Ok($name { $($field: $field?),* })
            }
        }
    };
}

/// Declares an enum that an option chooses from by name, in any letter case.
///
/// ```text
/// choice! {
///     pub enum Operation { Nest = "nest", Lift = "lift" | "another_spelling" }
/// }
/// ```
#[macro_export]
macro_rules! choice {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident { $( $(#[$variant_meta:meta])* $variant:ident = $($word:literal)|+ ),+ $(,)? }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $vis enum $name { $( $(#[$variant_meta])* $variant ),+ }

        impl $crate::OptionValue for $name {
            fn kind() -> String {
                format!("one of {}", [$($($word),+),+].join(", "))
            }

            fn parse(text: &str) -> ::std::result::Result<Self, String> {
                match text.to_ascii_lowercase().as_str() {
                    $( $($word)|+ => Ok($name::$variant), )+
                    _ => {
                        let hint = $crate::suggestion(text, [$($($word),+),+]);
                        Err(format!("`{text}` is not {}{hint}", <Self as $crate::OptionValue>::kind()))
                    }
                }
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Located, Size};

    choice! {
        enum Mode { Fast = "fast", Safe = "safe" | "careful" }
    }

    options! {
        #[derive(Debug)]
        struct Sample {
            /// The file
            /// to read.
            "path" => path: String,
            /// How much.
            "size" | "buf_size" => size: Size = "1k",
            /// How.
            "mode" => mode: Option<Mode>,
            /// Rules.
            "rule" => rules: Vec<Located<u32>>,
        }
        no_effect: ["tuning.*"],
        refused: ["magic" => "there is none"],
    }

    fn read(lines: &str) -> Result<Sample, String> {
        let (section, mut diagnostics) = (Section::from_lines("sample", lines), Diagnostics::default());
        for (entry, message) in unknown_keys(&section, &[Sample::TABLE]) {
            diagnostics.error(&entry.place, message);
        }
        Sample::read(&section, &mut diagnostics).map_err(|_| diagnostics.to_string())
    }

    #[test]
    fn keys_are_read_in_any_case_with_defaults_and_repeats() {
        let sample = read("Rule 7\nPATH a b\nMode Careful\nTuning.X 1\nrule 8").unwrap();
        assert_eq!((sample.path.as_str(), sample.size, sample.mode), ("a b", Size(1000), Some(Mode::Safe)));
        assert_eq!(sample.rules.iter().map(|rule| (rule.value, rule.order)).collect::<Vec<_>>(), [(7, 0), (8, 4)]);
    }

    #[test]
    fn every_error_comes_in_one_run() {
        let errors = read("mode fats\nsize 1\nbuf_size 2\nrule x\nrule y\nmagic on\npaht a").unwrap_err();
        let messages: Vec<_> = errors.lines().filter(|line| line.starts_with("sample")).collect();
        assert_eq!(
            messages,
            [
                "sample: error: sample needs `path`",
                "sample:1: error: bad `mode`: `fats` is not one of fast, safe, careful; did you mean `fast`?",
                "sample:3: error: `buf_size` is already set at sample:2",
                "sample:4: error: bad `rule`: `x` is not a whole number from 0 to 4294967295",
                "sample:5: error: bad `rule`: `y` is not a whole number from 0 to 4294967295",
                "sample:6: error: `magic` is not supported: there is none",
                "sample:7: error: sample has no option `paht`; did you mean `path`?",
            ]
        );
    }

    #[test]
    fn the_table_describes_each_option() {
        let described = Sample::TABLE.options.iter().map(|spec| (spec.help(), spec.is_required(), spec.repeats));
        let expected = [
            ("The file to read.", true, false),
            ("How much.", false, false),
            ("How.", false, false),
            ("Rules.", false, true),
        ];
        assert!(described.eq(expected.map(|(help, required, repeats)| (help.to_owned(), required, repeats))));
    }
}
