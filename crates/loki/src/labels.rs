//! Stream labels and structured metadata: maps of text, under names that Loki takes.

use skidway_fluentd_base::RecordKey;
use skidway_push::Draft;
use skidway_record::Value;
use skidway_record::json::Writer;
use skidway_select::{Accessor, Scope, Template};

/// Where one or more labels come from. Of two with the same name, the later counts.
#[derive(Clone)]
pub enum Source {
    Fixed(Name, String),
    /// It is left out if it comes to nothing.
    Template(Name, Template),
    /// It is left out unless it is a string.
    Text(Name, RecordKey),
    /// Each string in a map.
    Strings(Accessor),
    /// Each entry of a map; as JSON unless it is a string.
    Entries(Accessor),
}

#[derive(Clone)]
pub struct Name(Vec<u8>);

impl Name {
    pub fn new(text: &str) -> Name {
        let mut name = Vec::new();
        write_name(&mut name, text.as_bytes());
        Name(name)
    }
}

/// Loki takes `[a-zA-Z_][a-zA-Z0-9_]*`, and refuses a whole stream for any other name.
fn write_name(out: &mut Vec<u8>, text: &[u8]) {
    out.extend(text.first().is_none_or(u8::is_ascii_digit).then_some(b'_'));
    out.extend(text.iter().map(|&byte| if byte.is_ascii_alphanumeric() { byte } else { b'_' }));
}

#[derive(Clone, Default)]
pub struct Labels {
    pub sources: Vec<Source>,
    /// The name and the value of the label of a record that has no other.
    pub fallback: Option<(&'static str, &'static str)>,
    draft: Draft,
    name: Vec<u8>,
}

impl Labels {
    pub fn new(sources: Vec<Source>) -> Labels {
        Labels { sources, ..Labels::default() }
    }

    pub fn are_fixed(&self) -> bool {
        self.sources.iter().all(|source| matches!(source, Source::Fixed(..)))
    }

    /// Appends them as a JSON object.
    pub fn write(&mut self, out: &mut Vec<u8>, writer: Writer, scope: Scope<'_>) {
        let (Labels { sources, draft, name, .. }, Scope { store, body, .. }) = (&mut *self, scope);
        draft.clear();
        for source in &*sources {
            match source {
                Source::Fixed(name, text) => draft.add_text(&name.0, text),
                Source::Template(name, template) => {
                    _ = draft.add_written(&name.0, |out| _ = template.render(scope, out))
                }
                Source::Text(name, key) => {
                    if let Some(text) = key.get(store, body).and_then(|value| store.str(value)) {
                        draft.add_text(&name.0, text);
                    }
                }
                Source::Strings(map) | Source::Entries(map) => {
                    for field in store.fields(map.get(store, body).and_then(Value::as_map).unwrap_or_default()) {
                        name.clear();
                        write_name(name, store.text(field.key));
                        if let Some(text) = store.str(field.value) {
                            draft.add_text(&name, text);
                        } else if matches!(source, Source::Entries(_)) {
                            draft.add_written(&name, |out| writer.value(out, store, field.value));
                        }
                    }
                }
            }
        }
        if let Some((name, text)) = self.fallback.filter(|_| self.draft.map.is_empty()) {
            self.draft.add_text(name, text);
        }
        writer.map(out, &self.draft.store, self.draft.map);
    }
}
