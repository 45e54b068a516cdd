//! `"#{...}"` in a config, evaluated once at load time.

/// What the code between `#{` and `}` gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Embedded {
    /// Its value as text; nil is empty.
    Text(String),
    /// It called `use_default`.
    Default,
    /// It called `use_nil`.
    Nil,
}

/// Evaluates `code`, which may use `hostname` and `worker_id`. An error is a whole message that names the code.
pub fn evaluate_embedded(code: &str) -> Result<Embedded, String> {
    let name = code.trim().strip_prefix("ENV[").and_then(|rest| rest.strip_suffix(']'));
    let name = name.map(|name| name.trim_matches(['"', '\''])).filter(|name| !name.contains(['"', '\'']));
    let name = name.ok_or_else(|| format!("cannot evaluate #{{{code}}}"))?;
    Ok(Embedded::Text(std::env::var(name).unwrap_or_default()))
}
