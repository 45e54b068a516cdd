/// What the config says of one plugin, without its secrets.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The plugin's name in the log, or `service`.
    pub stage: String,
    /// The file and line.
    pub place: String,
    pub lines: Vec<Setting>,
    /// The plugins that its records should come from, by the config's tags and patterns.
    pub expected_sources: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Setting {
    /// How many sections it stands in.
    pub depth: usize,
    pub key: String,
    /// `None` for the start of a section.
    pub value: Option<String>,
}
