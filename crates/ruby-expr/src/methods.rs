//! The methods that run natively.

use std::ops::RangeInclusive;

use crate::syntax::MAX_ARGUMENTS;
use crate::value::Val;

macro_rules! methods {
    ($($variant:ident = $name:literal, $arguments:expr, $owners:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method { $($variant),* }

        const METHODS: &[(Method, &str, RangeInclusive<usize>, &str)] =
            &[$((Method::$variant, $name, $arguments, $owners)),*];
    };
}

// The name; the numbers of arguments that are native; and which of nil, booleans, integers, floats, strings, arrays
// and hashes have such a method in Ruby, by their initials.
methods! {
    Add = "+", 1..=1, "ifsa";
    Subtract = "-", 1..=1, "ifa";
    Multiply = "*", 1..=1, "ifsa";
    Divide = "/", 1..=1, "if";
    Modulo = "%", 1..=1, "ifs";
    Power = "**", 1..=1, "if";
    Negate = "-@", 0..=0, "ifs";
    Equal = "==", 1..=1, "nbifsah";
    Less = "<", 1..=1, "ifsh";
    LessOrEqual = "<=", 1..=1, "ifsh";
    Greater = ">", 1..=1, "ifsh";
    GreaterOrEqual = ">=", 1..=1, "ifsh";
    MatchOffset = "=~", 1..=1, "nbifsah";
    Index = "[]", 1..=2, "isah";
    SetIndex = "[]=", 2..=2, "sah";
    Append = "<<", 1..=1, "isa";
    Abs = "abs", 0..=0, "if";
    Any = "any?", 0..=0, "ah";
    Between = "between?", 2..=2, "ifs";
    Bytesize = "bytesize", 0..=0, "s";
    Capitalize = "capitalize", 0..=0, "s";
    Captures = "captures", 0..=0, "";
    Ceil = "ceil", 0..=0, "if";
    Chars = "chars", 0..=0, "s";
    Chomp = "chomp", 0..=1, "s";
    Compact = "compact", 0..=0, "ah";
    Count = "count", 0..=0, "sah";
    Cover = "cover?", 1..=1, "";
    Day = "day", 0..=0, "";
    Delete = "delete", 1..=1, "sah";
    DeletePrefix = "delete_prefix", 1..=1, "s";
    DeleteSuffix = "delete_suffix", 1..=1, "s";
    Dig = "dig", 1..=MAX_ARGUMENTS, "ah";
    Downcase = "downcase", 0..=0, "s";
    Drop = "drop", 1..=1, "ah";
    Dup = "dup", 0..=0, "nbifsah";
    Empty = "empty?", 0..=0, "sah";
    Encode = "encode", 1..=1, "s";
    EndWith = "end_with?", 1..=MAX_ARGUMENTS, "s";
    Even = "even?", 0..=0, "i";
    Except = "except", 1..=MAX_ARGUMENTS, "h";
    Fetch = "fetch", 1..=2, "ah";
    First = "first", 0..=1, "ah";
    Flatten = "flatten", 0..=0, "ah";
    Floor = "floor", 0..=0, "if";
    ForceEncoding = "force_encoding", 1..=1, "s";
    GetLocal = "getlocal", 0..=1, "";
    GetUtc = "getutc", 0..=0, "";
    Gsub = "gsub", 2..=2, "s";
    HasKey = "has_key?", 1..=1, "h";
    Hour = "hour", 0..=0, "";
    Include = "include?", 1..=1, "sah";
    IndexOf = "index", 1..=1, "sa";
    Inspect = "inspect", 0..=0, "nbifsah";
    Ipv4 = "ipv4?", 0..=0, "";
    Ipv6 = "ipv6?", 0..=0, "";
    IsA = "is_a?", 1..=1, "nbifsah";
    Iso8601 = "iso8601", 0..=1, "";
    Join = "join", 0..=1, "a";
    Key = "key?", 1..=1, "h";
    Keys = "keys", 0..=0, "h";
    KindOf = "kind_of?", 1..=1, "nbifsah";
    Last = "last", 0..=1, "a";
    Length = "length", 0..=0, "sah";
    Lines = "lines", 0..=0, "s";
    Ljust = "ljust", 1..=2, "s";
    LocalTime = "localtime", 0..=1, "";
    Lstrip = "lstrip", 0..=0, "s";
    Match = "match", 1..=1, "s";
    Matches = "match?", 1..=1, "s";
    Max = "max", 0..=0, "ah";
    Merge = "merge", 1..=1, "h";
    MergeInPlace = "merge!", 1..=1, "h";
    Min = "min", 0..=0, "ah";
    Month = "month", 0..=0, "";
    Negative = "negative?", 0..=0, "if";
    IsNil = "nil?", 0..=0, "nbifsah";
    Nsec = "nsec", 0..=0, "";
    Odd = "odd?", 0..=0, "i";
    Partition = "partition", 1..=1, "sah";
    Pop = "pop", 0..=0, "a";
    Positive = "positive?", 0..=0, "if";
    Push = "push", 1..=1, "a";
    Reverse = "reverse", 0..=0, "sa";
    Rindex = "rindex", 1..=1, "sa";
    Rjust = "rjust", 1..=2, "s";
    Round = "round", 0..=1, "if";
    Rpartition = "rpartition", 1..=1, "s";
    Rstrip = "rstrip", 0..=0, "s";
    Scan = "scan", 1..=1, "s";
    Scrub = "scrub", 0..=1, "s";
    Sec = "sec", 0..=0, "";
    Shift = "shift", 0..=0, "ah";
    Size = "size", 0..=0, "isah";
    Slice = "slice", 1..=MAX_ARGUMENTS, "sah";
    Sort = "sort", 0..=0, "ah";
    Split = "split", 0..=2, "s";
    StartWith = "start_with?", 1..=MAX_ARGUMENTS, "s";
    Store = "store", 2..=2, "h";
    Strftime = "strftime", 1..=1, "";
    Strip = "strip", 0..=0, "s";
    Sub = "sub", 2..=2, "s";
    Sum = "sum", 0..=0, "sah";
    Take = "take", 1..=1, "ah";
    ToA = "to_a", 0..=0, "nah";
    ToF = "to_f", 0..=0, "nifs";
    ToH = "to_h", 0..=0, "nah";
    ToI = "to_i", 0..=0, "nifs";
    ToJson = "to_json", 0..=0, "nbifsah";
    ToS = "to_s", 0..=0, "nbifsah";
    ToTime = "to_time", 0..=0, "";
    Tr = "tr", 2..=2, "s";
    Uniq = "uniq", 0..=0, "ah";
    Upcase = "upcase", 0..=0, "s";
    Usec = "usec", 0..=0, "";
    Utc = "utc", 0..=0, "";
    Values = "values", 0..=0, "h";
    ValuesAt = "values_at", 1..=MAX_ARGUMENTS, "ah";
    Wday = "wday", 0..=0, "";
    Year = "year", 0..=0, "";
    Zero = "zero?", 0..=0, "if";
}

impl Method {
    pub fn find(name: &str, argument_count: usize) -> Result<Method, String> {
        match METHODS.iter().find(|row| row.1 == name) {
            Some((method, _, arguments, _)) if arguments.contains(&argument_count) => Ok(*method),
            Some(_) => Err(format!("`{name}` with {argument_count} arguments")),
            None => Err(format!("the method `{name}`")),
        }
    }

    pub fn exists(name: &str) -> bool {
        METHODS.iter().any(|row| row.1 == name)
    }

    pub fn name(self) -> &'static str {
        METHODS[self as usize].1
    }

    pub fn mutates(self) -> bool {
        use Method::{Append, Delete, MergeInPlace, Pop, Push, SetIndex, Shift, Store};
        matches!(self, SetIndex | Append | Delete | MergeInPlace | Pop | Push | Shift | Store)
    }

    /// Whether it is certain that Ruby has no such method for the receiver.
    pub fn is_undefined_for(self, receiver: Val) -> bool {
        let initial = match receiver {
            Val::Nil => 'n',
            Val::Bool(_) => 'b',
            Val::Int(_) => 'i',
            Val::Float(_) => 'f',
            Val::Str(_) => 's',
            Val::Array(_) => 'a',
            Val::Hash(_) => 'h',
            _ => return false,
        };
        !METHODS[self as usize].3.contains(initial)
    }
}

/// A method that takes a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Iteration {
    All,
    Any,
    Count,
    FilterMap,
    Find,
    Map,
    NoneOf,
    Reject,
    Select,
    TransformKeys,
    TransformValues,
}

impl Iteration {
    pub fn named(name: &str) -> Option<Iteration> {
        Some(match name {
            "all?" => Iteration::All,
            "any?" => Iteration::Any,
            "count" => Iteration::Count,
            "filter_map" => Iteration::FilterMap,
            "find" | "detect" => Iteration::Find,
            "map" | "collect" => Iteration::Map,
            "none?" => Iteration::NoneOf,
            "reject" => Iteration::Reject,
            "select" | "filter" => Iteration::Select,
            "transform_keys" => Iteration::TransformKeys,
            "transform_values" => Iteration::TransformValues,
            _ => return None,
        })
    }
}

/// A method of a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    DateToday,
    EnvFetch,
    EnvHasKey,
    EnvIndex,
    FileBasename,
    FileJoin,
    Hostname,
    IpAddrNew,
    JsonGenerate,
    JsonParse,
    TimeAt,
    TimeNow,
    TimeParse,
    TimeStrptime,
}

impl Function {
    pub fn find(constant: &str, method: &str, argument_count: usize) -> Result<Function, String> {
        Ok(match (constant, method, argument_count) {
            ("Date", "today", 0) => Function::DateToday,
            ("ENV", "fetch", 1..=2) => Function::EnvFetch,
            ("ENV", "key?" | "has_key?" | "include?", 1) => Function::EnvHasKey,
            ("ENV", "[]", 1) => Function::EnvIndex,
            ("File", "basename", 1) => Function::FileBasename,
            ("File", "join", 1..) => Function::FileJoin,
            ("Socket", "gethostname", 0) => Function::Hostname,
            ("IPAddr", "new", 1) => Function::IpAddrNew,
            ("JSON", "generate", 1) => Function::JsonGenerate,
            ("JSON", "parse", 1) => Function::JsonParse,
            ("Time", "at", 1) => Function::TimeAt,
            ("Time", "now", 0) => Function::TimeNow,
            ("Time", "parse", 1) => Function::TimeParse,
            ("Time", "strptime", 2) => Function::TimeStrptime,
            _ => return Err(format!("this use of `{constant}.{method}`")),
        })
    }
}
