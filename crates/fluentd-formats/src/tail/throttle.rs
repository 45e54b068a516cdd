//! Rate limits. After each block, a file rests for as long as the limits allow for that much.

use std::sync::Arc;
use std::time::{Duration, Instant};

use skidway_fluentd_base::{Hash, Nested, Regexp, Seconds, Size};
use skidway_options::{OptionValue, Reported, options};
use skidway_plugin::Build;
use skidway_regex::{Captures, Regex};

/// Fluentd raises a lower limit to this.
const FEWEST_BYTES_PER_SECOND: usize = 8192;
const LONGEST_REST: Duration = Duration::from_secs(365 * 86_400);

options! {
    pub struct ThrottleOptions {
        /// The most that is read of each file in a second, on average; -1 is no limit.
        "read_bytes_limit_per_second" => bytes: String = "-1",
        /// Limits on the lines that groups of files may deliver.
        "<group>" => group: Option<Nested<GroupOptions>>,
    }
}

options! {
    pub struct GroupOptions {
        /// A pattern for the path, whose named groups the rules look at. The default knows Kubernetes' container logs.
        "pattern" => pattern: Regexp = r"/\A\/var\/log\/containers\/(?<podname>[^_]+)_(?<namespace>[^_]+)_(?<container>.+)-(?<docker_id>[a-z0-9]{64})\.log\z/",
        /// The time that a rule's `limit` is for.
        "rate_period" => period: Seconds = "5",
        /// A group of files. Of the rules that fit a file, the one with the most conditions counts.
        "<rule>" => rules: Vec<Nested<RuleOptions>>,
    }
}

options! {
    pub struct RuleOptions {
        /// Names of the pattern's groups, each with a pattern for its text.
        "match" => conditions: Hash<Regexp> = "",
        /// How many lines are read in a period, on average, shared evenly among the files; -1 is no limit.
        "limit" => limit: i64 = "-1",
    }
}

pub struct Limits {
    bytes_per_second: Option<usize>,
    group: Option<(Regex, Vec<Arc<Rule>>)>,
}

/// Each of its files holds it, and so does [`Limits`].
struct Rule {
    conditions: Vec<(String, Regexp)>,
    lines_per_second: Option<f64>,
}

impl Limits {
    pub fn read(build: &mut Build<'_>) -> Result<Limits, Reported> {
        let ThrottleOptions { bytes, group } = build.options()?;
        let bytes = if bytes.starts_with('-') { Ok(Size(0)) } else { Size::parse(&bytes) };
        let Size(bytes) = bytes.map_err(|why| build.error_at("read_bytes_limit_per_second", why))?;
        let group = group.map(|group| {
            let GroupOptions { pattern, period, mut rules } = group.value;
            rules.sort_by_key(|rule| std::cmp::Reverse(rule.conditions.0.len()));
            let rules = rules.into_iter().map(|Nested { value: RuleOptions { conditions, limit }, .. }| {
                let lines_per_second = (limit >= 0).then(|| limit as f64 / period.0.as_secs_f64());
                Arc::new(Rule { conditions: conditions.0, lines_per_second })
            });
            (pattern.0, rules.collect())
        });
        Ok(Limits { bytes_per_second: (bytes > 0).then(|| bytes.max(FEWEST_BYTES_PER_SECOND)), group })
    }

    /// `None` if the file has no limit.
    pub fn throttle(&self, path: &[u8]) -> Option<Throttle> {
        let rule = self.rule_of(path).filter(|rule| rule.lines_per_second.is_some());
        let is_barred = rule.as_ref().is_some_and(|rule| rule.lines_per_second == Some(0.0));
        let rests_until = Instant::now() + if is_barred { LONGEST_REST } else { Duration::ZERO };
        let bytes_per_second = self.bytes_per_second;
        (rule.is_some() || bytes_per_second.is_some()).then_some(Throttle { bytes_per_second, rule, rests_until })
    }

    fn rule_of(&self, path: &[u8]) -> Option<Arc<Rule>> {
        let ((pattern, rules), mut captures) = (self.group.as_ref()?, Captures::new());
        let is_known = pattern.captures(path, &mut captures) == Ok(true);
        let holds = |(name, wanted): &(String, Regexp)| {
            is_known && pattern.named(&captures, name).is_some_and(|part| wanted.0.is_match(&path[part]) == Ok(true))
        };
        rules.iter().find(|rule| rule.conditions.iter().all(holds)).cloned()
    }
}

pub struct Throttle {
    bytes_per_second: Option<usize>,
    rule: Option<Arc<Rule>>,
    pub rests_until: Instant,
}

impl Throttle {
    pub fn count(&mut self, lines: usize, bytes: usize, now: Instant) {
        let for_bytes = self.bytes_per_second.map_or(0.0, |rate| bytes as f64 / rate as f64);
        let files = self.rule.as_ref().map_or(0, |rule| Arc::strong_count(rule) - 1);
        let for_lines = self.rule.as_ref().and_then(|rule| Some((lines * files) as f64 / rule.lines_per_second?));
        let rest = Duration::try_from_secs_f64(for_bytes.max(for_lines.unwrap_or(0.0))).unwrap_or(LONGEST_REST);
        self.rests_until = now + rest.min(LONGEST_REST);
    }
}

#[cfg(test)]
mod tests {
    use skidway_fluentd_base::testing::build;
    use skidway_options::Options;
    use skidway_plugin::Plugin;

    use super::*;

    const LIMITS: Plugin<Limits> = Plugin {
        name: "test",
        help: "",
        options: &[ThrottleOptions::TABLE],
        build: |it| Limits::read(it).map(Box::new),
    };

    fn rest(throttle: &mut Throttle, lines: usize, bytes: usize) -> u64 {
        let now = Instant::now();
        throttle.count(lines, bytes, now);
        (throttle.rests_until - now).as_secs()
    }

    #[test]
    fn a_file_rests_for_what_it_has_read() {
        let limits = build(&LIMITS, "read_bytes_limit_per_second 16k").unwrap();
        assert_eq!(rest(&mut limits.throttle(b"a").unwrap(), 1, 48 << 10), 3);
        assert!(build(&LIMITS, "").unwrap().throttle(b"a").is_none());
    }

    #[test]
    fn the_files_of_a_rule_share_its_limit() {
        let rule = "<rule>\nmatch {\"app\":\"/web/\"}\nlimit 10\n</rule>";
        let limits = build(&LIMITS, &format!("<group>\npattern /(?<app>\\w+)/\n{rule}\n</group>")).unwrap();
        let mut first = limits.throttle(b"web1").unwrap();
        assert_eq!(rest(&mut first, 10, 0), 5);
        let _second = limits.throttle(b"web2").unwrap();
        assert_eq!(rest(&mut first, 10, 0), 10);
        assert!(limits.throttle(b"db").is_none());
    }
}
