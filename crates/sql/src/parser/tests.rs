use super::*;
use crate::ast::Column;

fn of_processor(query: &str) -> Parse<Parsed> {
    parse(query, Dialect::Processor)
}

fn parse_where(condition: &str) -> Parse<Parsed> {
    of_processor(&format!("SELECT * FROM STREAM WHERE {condition};"))
}

#[test]
fn precedence_is_that_of_sql_and_a_difference_from_fluent_bit_is_noted() {
    for (bare, grouped, differs) in [
        ("a AND b OR c", "(a AND b) OR c", true),
        ("a OR b AND c", "a OR (b AND c)", false),
        ("a OR b AND c OR d", "a OR (b AND c) OR d", true),
        ("NOT a AND b", "(NOT a) AND b", true),
        ("NOT (a) OR b", "(NOT a) OR b", true),
        ("a AND NOT b = 1", "a AND (NOT (b = 1))", false),
        ("a != 1 AND b IS NOT NULL", "(NOT a = 1) AND (NOT b IS NULL)", false),
    ] {
        let (parsed, explicit) = (parse_where(bare).unwrap(), parse_where(grouped).unwrap());
        assert_eq!(parsed.statement, explicit.statement, "{bare}");
        assert_eq!(!parsed.warnings.is_empty(), differs, "{bare}");
        assert!(explicit.warnings.is_empty(), "{grouped}");
    }
}

#[test]
fn an_error_points_at_the_word() {
    let error = of_processor("SELECT a\nFROM STREAM WHERE b = 'é' ADN c;\n").unwrap_err().to_string();
    let expected = [
        "expected the end of the query, found `ADN`",
        "    FROM STREAM WHERE b = 'é' ADN c;",
        "                              ^^^",
    ];
    assert_eq!(error, expected.join("\n"));
}

#[test]
fn an_error_names_its_cause() {
    for (query, cause) in [
        ("", "expected SELECT, but the query ends"),
        ("SELECT stream FROM STREAM;", "found the keyword `stream`"),
        ("SELECT a FROM STREAM WHERE a = 'x;", "no closing quote"),
        ("SELECT a FROM STREAM WHERE a = 1.2.3;", "not a number"),
        ("SELECT a FROM STREAM WHERE (a = 1;", "`)`"),
        ("SELECT a FROM STREAM; SELECT", "the end of the query"),
        ("SELECT é FROM STREAM;", "no meaning"),
    ] {
        let error = of_processor(query).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn nesting_is_limited_and_length_is_not() {
    let nested = |depth| format!("{}a{}", "(".repeat(depth), ")".repeat(depth));
    assert!(parse_where(&nested(MAX_DEPTH)).is_ok());
    for condition in [nested(MAX_DEPTH + 1), "NOT ".repeat(100_000) + "a", "-".repeat(100_000) + "a"] {
        assert!(parse_where(&condition).unwrap_err().to_string().contains("deeper than 64"));
    }
    assert!(parse_where(&("a = 1 OR ".repeat(50_000) + "b")).is_ok());
}

#[test]
fn columns_are_named_as_in_fluent_bit() {
    let query = "select a ['b'], count( * ), Sum(\"x y\"), timeseries_forecast(v, 5), count(distinct v), max(v) / 2, \
                 now(), min(v) as low from tag:'t' group by a['b']";
    let name = |column| match column {
        Column::Named { name, .. } => name,
        Column::All => "*".into(),
    };
    let names: Vec<_> = parse(query, Dialect::Task).unwrap().statement.select.columns.into_iter().map(name).collect();
    let expected =
        "a['b'] | COUNT(*) | SUM(x y) | TIMESERIES_FORECAST(v) | COUNT(distinct v) | MAX(v) / 2 | NOW() | low";
    assert_eq!(names.join(" | "), expected);
}

#[test]
fn a_task_that_makes_no_sense_is_refused() {
    for (query, cause) in [
        ("SELECT a, COUNT(*) FROM TAG:'t'", "`a` must be in GROUP BY"),
        ("SELECT a, COUNT(*) FROM TAG:'t' GROPU BY a", "found `GROPU`"),
        ("SELECT a, COUNT(*) FROM TAG:'t' WERE b GROUP BY a", "found `WERE`"),
        ("SELECT a, COUNT(*) FROM TAG:'t' GROUP BY a order by a", "no ORDER BY"),
        ("SELECT a FROM TAG:'t' WHERE a BETWEEN 1 AND 2", "no BETWEEN"),
        ("SELECT DISTINCT a FROM TAG:'t'", "use GROUP BY"),
        ("SELECT *, COUNT(*) FROM TAG:'t'", "`*` can't"),
        ("SELECT SUM(MAX(a)) FROM TAG:'t'", "an aggregate can't stand here"),
        ("SELECT a FROM TAG:'t' WHERE COUNT(*) > 1", "an aggregate can't stand here"),
        ("SELECT a FROM TAG:'t' HAVING a", "HAVING needs"),
        ("SELECT CUONT(*) FROM TAG:'t'", "COUNT"),
        ("SELECT PERCENTILE(a, 101) FROM TAG:'t'", "from 0 to 100"),
        ("SELECT COUNT(*) FROM TAG:'t' WINDOW TUMBLING (0 SECOND)", "from 1 second"),
        ("SELECT COUNT(*) FROM TAG:'t' WINDOW HOPPING (1 SECOND, ADVANCE BY 2 SECOND)", "further than its size"),
        ("SELECT COUNT(*) FROM TAG:'t' WINDOW HOPPING (25 HOUR, ADVANCE BY 1 SECOND)", "86400"),
        ("CREATE SNAPSHOT s AS SELECT * FROM TAG:'t'", "LIMIT"),
        ("CREATE SNAPSHOT s AS SELECT a FROM TAG:'t' LIMIT 1", "SELECT *"),
    ] {
        let error = parse(query, Dialect::Task).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_command_does_not_pass_over_its_source_in_silence() {
    for file in ["access.log", "'logs/access'", "/var/log/syslog"] {
        let error = parse(&format!("SELECT * FROM {file}"), Dialect::Command).unwrap_err().to_string();
        assert!(error.contains("files are named after the query"), "{error}");
    }
    assert!(parse("SELECT * FROM TAG:'a*'", Dialect::Command).unwrap().warnings[0].contains("no effect"));
    assert!(parse("SELECT distinct FROM logs", Dialect::Command).unwrap().warnings.is_empty());
}

#[test]
fn a_name_in_double_quotes_where_text_is_likely_meant_gets_a_warning() {
    assert!(parse_where("a = \"x\"").unwrap().warnings[0].contains("single quotes"));
}
