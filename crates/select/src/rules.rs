//! The `condition` of a processor or a route in Fluent Bit's YAML, lowered to a [`Condition`].

use std::cmp::Ordering::{Equal, Greater, Less};

use skidway_options::{Diagnostics, Node, Options, Reported, Table, choice, options, unknown_keys};
use skidway_record::{Store, Text, Value};
use skidway_regex::Regex;

use crate::{Accessor, Comparison, Condition, Context, Literal, Test};

choice! {
    enum Junction { And = "and", Or = "or" }
}

choice! {
    enum Operator {
        Eq = "eq",
        Neq = "neq",
        Gt = "gt",
        Lt = "lt",
        Gte = "gte",
        Lte = "lte",
        Regex = "regex",
        NotRegex = "not_regex",
        In = "in",
        NotIn = "not_in",
    }
}

options! {
    struct ConditionOptions {
        /// Whether all rules must hold, or one is enough.
        "op" => junction: Junction = "and",
        /// The rules, each a map of `field`, `op`, `value` and perhaps `context`.
        "rules" => rules: Vec<Node>,
        /// For a route: it takes the records that no other route takes.
        "default" => is_default: bool = "false",
    }
}

options! {
    struct RuleOptions {
        /// The value to look at. A missing one counts as an empty string, and an array meets no rule.
        "field" => field: Accessor,
        /// How it is compared.
        "op" => operator: Operator,
        /// What it is compared with: a text, a number, a regular expression, or a list for `in` and `not_in`.
        "value" => value: Node,
        /// The part of the record in which the field is looked up.
        "context" => context: Context = "body",
    }
}

impl Condition {
    /// The keys of a condition and of each of its rules, for the reference.
    pub const TABLES: [&Table; 2] = [ConditionOptions::TABLE, RuleOptions::TABLE];

    /// Reads the `condition` of a processor.
    pub fn from_node(node: &Node, diagnostics: &mut Diagnostics) -> Result<Condition, Reported> {
        Condition::from_route_node(node, diagnostics)?
            .ok_or_else(|| diagnostics.error(&node.place, "only the condition of a route can be the `default`"))
    }

    /// Reads the `condition` of a route; `None` stands for `default: true`.
    pub fn from_route_node(node: &Node, diagnostics: &mut Diagnostics) -> Result<Option<Condition>, Reported> {
        let options: ConditionOptions = read_map(node, "the condition", diagnostics)?;
        let rules: Vec<_> = options.rules.iter().map(|rule| read_rule(rule, diagnostics)).collect();
        let rules = rules.into_iter().collect::<Result<Vec<_>, _>>()?;
        match options.junction {
            _ if options.is_default => Ok(None),
            _ if rules.is_empty() => Err(diagnostics.error(&node.place, "the condition needs `rules`")),
            Junction::And => Ok(Some(Condition::All(rules))),
            Junction::Or => Ok(Some(Condition::Any(rules))),
        }
    }
}

fn read_map<T: Options>(node: &Node, name: &str, diagnostics: &mut Diagnostics) -> Result<T, Reported> {
    let section =
        node.as_section(name).ok_or_else(|| diagnostics.error(&node.place, format!("{name} must be a map")))?;
    // Fluent Bit starts with such keys, so they are no error.
    for (entry, message) in unknown_keys(&section, &[T::TABLE]) {
        diagnostics.warn(&entry.place, message);
    }
    T::read(&section, diagnostics)
}

fn read_rule(node: &Node, diagnostics: &mut Diagnostics) -> Result<Condition, Reported> {
    let RuleOptions { field, operator, value, context } = read_map(node, "the rule", diagnostics)?;
    let comparison =
        comparison(operator, &value).map_err(|why| diagnostics.error(&value.place, format!("bad `value`: {why}")))?;
    let test = Test::Compares(comparison, !matches!(operator, Operator::Neq | Operator::NotIn | Operator::NotRegex));
    let if_missing = test.passes(&Store::default(), Value::Str(Text::EMPTY)) == Ok(true);
    Ok(Condition::Field { context, field, test, if_missing })
}

fn comparison(operator: Operator, value: &Node) -> Result<Comparison, String> {
    let text = value.as_text().ok_or("only `in` and `not_in` take a list");
    let orders = |ways| {
        let text = text?;
        text.trim()
            .parse()
            .map(|bound| Comparison::Orders(ways, bound))
            .map_err(|_| format!("`{text}` is not a number"))
    };
    match operator {
        Operator::Eq | Operator::Neq => Ok(Comparison::OneOf(vec![Literal::new(text?)])),
        Operator::In | Operator::NotIn => {
            let literals: Option<_> = value.items().iter().map(|item| item.as_text().map(Literal::new)).collect();
            Ok(Comparison::OneOf(literals.ok_or("its items must be plain values")?))
        }
        Operator::Regex | Operator::NotRegex => {
            Regex::from_config(text?).map(Comparison::Matches).map_err(|error| error.to_string())
        }
        Operator::Gt => orders(&[Greater]),
        Operator::Gte => orders(&[Greater, Equal]),
        Operator::Lt => orders(&[Less]),
        Operator::Lte => orders(&[Less, Equal]),
    }
}

#[cfg(test)]
mod tests {
    use skidway_options::{NodeKind, Section};
    use skidway_plugin::Predicate;
    use skidway_plugin::testing::batch;
    use skidway_record::{Fields, Group};

    use super::*;

    fn map(lines: &str) -> Node {
        let Section { place, entries, .. } = Section::from_lines("test", lines);
        Node { place, kind: NodeKind::Map(entries) }
    }

    fn rule(lines: &str) -> Result<Condition, String> {
        let mut diagnostics = Diagnostics::default();
        read_rule(&map(lines), &mut diagnostics).map_err(|_| diagnostics.to_string())
    }

    /// Which of the values, given as JSON, meet the rule; `-` stands for a missing one.
    fn meeting(operator: &str, operand: &str) -> String {
        let condition = rule(&format!("field $v\nop {operator}\nvalue {operand}")).unwrap();
        let values = ["-", "5", "5.0", r#""5""#, r#""7ms""#, "true", "null", "[5]", "9007199254740993"];
        let meets = |value: &&str| {
            let batch = batch(&[&if *value == "-" { "{}".into() } else { format!(r#"{{"v":{value}}}"#) }]);
            condition.holds(&batch.store, None, &batch.records[0]).unwrap()
        };
        values.into_iter().filter(meets).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn operators_compare_across_types() {
        assert_eq!(meeting("eq", "5"), r#"5 5.0 "5""#);
        assert_eq!(meeting("eq", "9007199254740992"), "");
        assert_eq!(meeting("in", "true"), "true");
        assert_eq!(meeting("neq", "5"), r#"- "7ms" true null 9007199254740993"#);
        assert_eq!(meeting("gt", "5"), r#""7ms" 9007199254740993"#);
        assert_eq!(meeting("lte", "5"), r#"- 5 5.0 "5" true null"#);
        assert_eq!(meeting("not_regex", r"\d"), "- true null");
    }

    #[test]
    fn contexts_reach_the_group() {
        let batch = batch(&["{}", r#"{"resource":{"attributes":{"k":"r"}},"scope":{"k":"s"}}"#]);
        let group = Group { metadata: Fields::EMPTY, attributes: batch.records[1].body };
        let holds = |context: &str, test: &str, group| {
            let condition = rule(&format!("field $k\ncontext {context}\n{test}")).unwrap();
            condition.holds(&batch.store, group, &batch.records[0]).unwrap()
        };
        assert!(holds("otel_resource_attributes", "op eq\nvalue r", Some(&group)));
        assert!(holds("otel_scope_name", "op eq\nvalue s", Some(&group)));
        assert!(holds("group_metadata", "op neq\nvalue r", Some(&group)));
        assert!(!holds("group_metadata", "op neq\nvalue r", None));
    }

    #[test]
    fn mistakes_are_named_with_their_lines() {
        assert!(rule("field $a\nop gt\nvalue many").unwrap_err().starts_with("test:3: error: bad `value`: `many`"));
        assert!(rule("field $a\nop regexp\nvalue x").unwrap_err().contains("did you mean `regex`?"));
        assert!(rule("field $a\nop regex\nvalue (").unwrap_err().contains("invalid regular expression"));
    }

    #[test]
    fn only_a_route_can_be_the_default() {
        let diagnostics = &mut Diagnostics::default();
        assert!(matches!(Condition::from_route_node(&map("default true"), diagnostics), Ok(None)));
        assert!(Condition::from_node(&map("default true"), diagnostics).is_err());
        assert!(Condition::from_route_node(&map("op and"), diagnostics).is_err());
    }
}
