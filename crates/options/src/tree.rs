use std::fmt;
use std::sync::Arc;

/// A config file, or another origin of settings such as the command line.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Source> {
        Arc::new(Source { name: name.into(), text: text.into() })
    }
}

/// Where something was written.
#[derive(Clone)]
pub struct Place {
    pub source: Arc<Source>,
    /// From 1; 0 stands for the source as a whole.
    pub line: usize,
}

impl Place {
    pub fn new(source: &Arc<Source>, line: usize) -> Place {
        Place { source: source.clone(), line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.source.name),
            line => write!(f, "{}:{line}", self.source.name),
        }
    }
}

/// Leaves out the source's text, which may hold secrets.
impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub kind: NodeKind,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    /// `quoted` tells YAML's `"500"` from `500`, for the few options whose values have types.
    Text {
        text: String,
        quoted: bool,
    },
    List(Vec<Node>),
    /// Keeps order and repeated keys.
    Map(Vec<Entry>),
}

impl Node {
    pub fn text(place: Place, text: impl Into<String>) -> Node {
        Node { place, kind: NodeKind::Text { text: text.into(), quoted: false } }
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Text { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The items of a list; any other node counts as a list of itself.
    pub fn items(&self) -> &[Node] {
        match &self.kind {
            NodeKind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// A map as a section of this name, so that an option table can read it.
    pub fn as_section(&self, name: &str) -> Option<Section> {
        match &self.kind {
            NodeKind::Map(entries) => {
                Some(Section { name: name.to_owned(), place: self.place.clone(), entries: entries.clone() })
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub place: Place,
    pub value: Node,
}

/// The settings of one thing: a plugin, a parser, the service. Keys are looked up in any letter case.
#[derive(Clone, Debug)]
pub struct Section {
    /// What messages call it, such as "the tail input".
    pub name: String,
    pub place: Place,
    pub entries: Vec<Entry>,
}

impl Section {
    /// The last entry with this key.
    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.key.eq_ignore_ascii_case(key))
    }

    /// Where `key` is set, else where the section starts.
    pub fn place_of(&self, key: &str) -> &Place {
        self.get(key).map_or(&self.place, |entry| &entry.place)
    }

    /// A section of `key value` lines, for tests and built-in definitions.
    pub fn from_lines(name: &str, lines: &str) -> Section {
        let source = Source::new(name, lines);
        let entries = lines.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty());
        let entries = entries.map(|(index, line)| {
            let (key, value) = line.split_once(' ').unwrap_or((line, ""));
            let place = Place::new(&source, index + 1);
            Entry { key: key.to_owned(), value: Node::text(place.clone(), value.trim_start()), place }
        });
        Section { name: name.to_owned(), place: Place::new(&source, 0), entries: entries.collect() }
    }
}
