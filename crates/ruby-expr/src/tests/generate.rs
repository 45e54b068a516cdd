//! Random expressions and records. In a form, `@` and a letter stand for an expression of that kind.

use fastrand::Rng;

pub const FORMS: &[(char, &str)] =
    &[('S', STRINGS), ('N', NUMBERS), ('B', TRUTHS), ('A', ARRAYS), ('H', HASHES), ('T', TIMES), ('X', ANYTHING)];

const STRINGS: &str = r##"@S.upcase
File.basename(@S)
@S.scrub
@S.dup.force_encoding("UTF-8")
@S.encode("utf-8")
@T.getlocal("+09:00").iso8601
@T.localtime(-3600).to_s
@S.downcase
@S.capitalize
@S.strip
@S.lstrip
@S.rstrip
@S.chomp
@S.chomp(@S)
@S.reverse
@S + @S
@S * 2
@S.delete_prefix(@S)
@S.delete_suffix(@S)
@S.rjust(@i, @S)
@S.ljust(@i)
@S.tr(@c, @c)
@S.delete(@c)
@S.gsub(@r, @p)
@S.sub(@r, @p)
@S.gsub(@S, @S)
@S[@i]
@S[@i, @i]
@S[@i..@i]
@S.slice(@i...@i)
@S[@i..]
@S[@S]
@S[@r]
@S[@r, @i]
@S.match(@r).to_s
@S.match(@r)&.[](:n)
(@S =~ @r ? $1 : $2)
@X.to_s
@N.to_s
@X.inspect
@X.to_json
JSON.generate(@X)
"a#{@X}\t#{@N}\"\u00e9"
%Q[[#{@X}] \d]
@A.join(@S)
@A.join
File.join(@S, @S, @S)
@T.strftime(@f)
@T.iso8601
@T.iso8601(@i)
@T.to_s
ENV.fetch('SKIDWAY_UNSET', @S)"##;

const NUMBERS: &str = "@N + @N
@A.count
@A.sum
@A.index(@X)
@S.index(@S)
@S.rindex(@S)
@T.usec
@T.wday
@A.count { |v| v }
@N - @N
@N * @N
@N / @N
@N % @N
@N ** @i
-@N
@N.abs
@N.round
@N.round(@i)
(@N / 7.0).round(2)
@N.ceil
@N.floor
@N.to_i
@N.to_f
@S.to_i
@S.to_f
@S.length
@S.bytesize
@A.size
@H.length
[@N, @N, @N].max
@A.min
@S =~ @r
@r =~ @S
@T.to_i
@T.to_f
@T - @T
@T.year + @T.month + @T.day
@T.hour + @T.min + @T.sec + @T.nsec
Date.today.year - 1";

const TRUTHS: &str = "@X == @X
@N.zero?
@N.positive?
@N.negative?
@N.even?
@N.odd?
@A.any?
@H.any?
@A.any? { |v| v == @X }
@H.all? { |k, v| v }
@A.none?(&:nil?)
@X != @X
@H == @H
@A == @A
@N < @N
@N >= @N
@S <= @S
@T > @T
@N.between?(@N, @N)
!@X
(not @X)
@X.nil?
@S.empty?
@A.empty?
@H.empty?
@S.include?(@S)
@S.start_with?(@S, @S)
@S.end_with?(@S)
@S.match?(@r)
@S !~ @r
@A.include?(@X)
@H.key?(@k)
@H.has_key?(@k)
@X.is_a?(@l)
(@i..@i).cover?(@X)
(@i...@i).include?(@N)
IPAddr.new(@a).ipv6?
ENV.key?(@k)";

const ARRAYS: &str = "[@X, @X]
@S.chars
@S.lines
@S.partition(@S)
@S.rpartition(@S)
@A.flatten
@A.take(@i)
@H.to_a
@H.values_at('a', @S)
@A.map(&:to_s)
@A&.map { |k, v| [v, k] }
@A.map { |v| w ||= v; w }
@H.map { |k, v| k + v.to_s }
@A.select { |v| v.is_a?(String) }
@A.reject(&:nil?)
@H.filter_map { |k, v| v }
@H.find { |k, v| v }
[@A.find { |v| v }]
%w[a b a]
@S.split
@S.split(@S)
@S.split(@r)
@S.split(' ', @i)
@S.split(',', @i)
@S.split(@r, @i)
@S.scan(@r)
@S.match(@r).to_a
@S.match(@r).captures
@A + @A
@A[@i, @i]
@A[@i..@i]
@A.first(@i)
@A.last(@i)
@A.drop(@i)
@A.compact
@A.uniq
@A.sort
@A.reverse
@A.dup
@A.push(@X)
@A << @S
@H.keys
@H.values
@X.to_a";

const HASHES: &str = "({@k => @X, @k => @X})
@H.select { |k, v| v }
@H.reject { |k, _| k == 'a' }
@H.transform_keys { |k| k.size.to_s }
@H.transform_values(&:to_s)
({a: @X, 3 => @X})
@H.merge(@H)
@H.merge(@k => @X)
@H.merge!(@H)
@H.slice(@k, @k)
@H.except(@k)
@H.compact
@H.dup
@X.to_h
@S.scan(/(\\w)(.)/).to_h";

const TIMES: &str = "Time.at(@N)
Time.at(1709287200 + @N)
Time.parse(@t)
Time.strptime(@t, '%Y-%m-%dT%H:%M:%S%z')
Time.strptime(@t, '%FT%T.%L%z')
Time.strptime(@t, '%F %T')
Time.strptime(@t, '%d/%b/%Y:%T %z')
@T.utc
@T.getutc
@T + @N
@T - 86400";

const ANYTHING: &str = "@X || @X
@X && @X
(@X and @X or @X)
@B ? @X : @X
(if @B then @X elsif @X; @X else @X end)
(unless @B then @X end)
(@X if @B)
(@X unless @X)
(@X rescue @X)
(case @X when @l, @r then $1 when @i..@i, @X then @X else @X end)
(v = @X; v ||= @X; v)
(v = @N; v += @N)
(v = @X rescue @X; v)
(v = @H; v[@k] = @X; [v, @H])
(v = @A; w = [v]; v.pop; v.shift; w)
(v = @A; v[@i] = @X; v)
(record[@k] ||= @X)
(record['h'][@k] = @X)
(record['n'] += @N)
(v = time; v.utc; time)
@H[@k]
@A[@i]
@A.first
@A.last
@A.fetch(@i, @X)
@H.fetch(@k)
@H.fetch(@k, @X)
@H.dig(@k, @k)
@H.dig(@k, @i)
@H.delete(@k)
@X&.size
JSON.parse(@j)
JSON.parse(@X.to_json)
(@B ? 1 : nonesuch)";

/// Leaves of each kind, with `¦` between them.
const LEAVES: &[(char, &str)] = &[
    ('S', r#"record['s']¦record["t"]¦record['s']¦record["t"]¦tag¦''¦' '¦","¦'a'¦"\n"¦'é'¦'/'¦'it\'s \\ \n'"#),
    ('N', "record['n']¦record['m']¦record['n']¦0¦1¦-3¦1_000¦2.5¦-0.5¦1e3¦1.5e-7"),
    ('B', "true¦false¦nil"),
    ('A', "record['a']¦tag_parts¦[]¦[3, 1, 2, 1]"),
    ('H', "record¦record['h']¦record['h']¦({})"),
    ('T', "time"),
    ('X', "nil¦record['x']¦record['none']¦:a"),
    ('i', "0¦1¦2¦3¦9¦-1¦-2¦-9"),
    ('k', "'a'¦'h'¦'s'¦'x'¦'new'"),
    ('l', "String¦Integer¦Float¦Numeric¦Hash¦Array¦Time"),
    ('c', "'a-z'¦'A-C'¦' -'¦'_'¦''¦'-,a'¦'aa1'¦'0-9.'"),
    ('r', r"/a/¦/\d+/¦/(\w)(\d)?/¦/\s*,\s*/¦/^/¦/$/¦/\b/¦/x*/¦/(?<n>[a-z]+)/i¦/\A./m¦/(,)|\//¦/[^a]/¦/.*/"),
    ('p', r"''¦'<\0>'¦'\1\2'¦'\\\\'¦'\k<n>'¦'é\q\\'¦'\`\&'"),
    (
        'f',
        "'%Y-%m-%d %H:%M:%S'¦'%FT%T.%L%:z'¦'%y %e %j %D %R %z'¦'%s.%6N %N%%'¦'%b %B %a %A %p %I %k %l'¦'%U %W %V %G %u %w'¦'%-d %-m %-H %-I %Z'",
    ),
    ('a', "'192.0.2.1'¦'2001:db8::1'¦'example.com'¦''¦'::'¦'192.0.2.256'¦'192.0.02.1'¦'1:2:3:4:5:6:7::'"),
    (
        't',
        "'2024-03-01T11:00:00+01:00'¦'2024-12-30T23:59:59.5Z'¦'2024-03-01 10:00:30'¦'2024-02-29'¦'2023-02-29'¦\
           '1999-01-01T00:00:00.123456789-0530'¦'2024-03-01 10:00:30 UTC'¦'01/Mar/2024:10:00:30 +0000'¦\
           '2024-03-01T11:00:00-00:00'¦'2024-03-01T11:00:00+00:00'¦'1960-07-01 10:00:30 +0200'¦'2099-07-01T10:00:30Z'",
    ),
    (
        'j',
        r#"record['s']¦'{"a":[1,2.5e3,null]} '¦'{"a":1,"b":2,"a":3}.'¦'[1,]'¦'"\q"'¦'/* */1'¦'"\ud83d\ude00"'¦'01'¦'-'¦'1.'¦'NaN'¦'{"a"'¦''"#,
    ),
];

const PIECES: &str = r#"a¦b¦Z¦x¦1¦07¦.¦5e2¦-¦+¦_¦ ¦ ¦,¦,¦/¦é¦ß¦Я¦☕¦\n¦\r\n¦\t¦\u000b¦\u0000¦\"¦\\¦#{¦0x¦e¦d"#;
const JSON_NUMBERS: &str = "0¦1¦-1¦7¦-7¦250¦2.5¦-2.5¦0.1¦2.675¦1.005¦1e15¦1234567890123456.5¦123456789012345.0¦1e16¦1e-5¦-0.0¦123456.789¦1e300¦\
    9007199254740993¦9223372036854775807¦-9223372036854775808¦18446744073709551615";

pub struct Generator(Rng);

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator(Rng::with_seed(seed))
    }

    fn pick<'a>(&mut self, choices: &'a str, between: char) -> &'a str {
        choices.split(between).nth(self.0.usize(..choices.split(between).count())).unwrap()
    }

    pub fn expression(&mut self, form: &str) -> String {
        let depth = self.0.usize(0..3);
        self.fill(form, depth)
    }

    fn fill(&mut self, form: &str, depth: usize) -> String {
        let mut pieces = form.split('@');
        let start = pieces.next().unwrap().to_owned();
        pieces.fold(start, |code, piece| code + &self.of_kind(piece.as_bytes()[0].into(), depth) + &piece[1..])
    }

    /// Now and then it is of the wrong kind, or lacks the parentheses that it needs.
    fn of_kind(&mut self, mut kind: char, depth: usize) -> String {
        if kind == 'X' || self.0.u8(..16) == 0 {
            kind = FORMS[self.0.usize(..FORMS.len())].0;
        }
        let of = |table: &[(char, &'static str)]| table.iter().find(|row| row.0 == kind).map(|row| row.1);
        let Some(forms) = of(FORMS).filter(|_| depth > 0 && self.0.bool()) else {
            return self.pick(of(LEAVES).unwrap(), '¦').into();
        };
        let form = self.pick(forms, '\n');
        let code = self.fill(form, depth - 1);
        if self.0.u8(..3) == 0 { code } else { format!("({code})") }
    }

    pub fn record(&mut self) -> String {
        let [s, t, n, m, a, h, x] = [0, 0, 1, 1, 2, 3, self.0.u8(..6)].map(|kind| self.json(kind, 2));
        format!(r#"{{"s":{s},"t":{t},"n":{n},"m":{m},"a":{a},"h":{h},"x":{x}}}"#)
    }

    fn json(&mut self, kind: u8, depth: usize) -> String {
        let count = if depth == 0 { 0 } else { self.0.usize(..4) };
        let mut inner = |key: &str| {
            let kind = self.0.u8(..6);
            format!("{key}{}", self.json(kind, depth - 1))
        };
        match kind {
            0 => format!("\"{}\"", (0..self.0.usize(..7)).map(|_| self.pick(PIECES, '¦')).collect::<String>()),
            1 => self.pick(JSON_NUMBERS, '¦').into(),
            2 => format!("[{}]", (0..count).map(|_| inner("")).collect::<Vec<_>>().join(",")),
            3 => {
                let keys = [r#""a":"#, r#""h":"#, r#""x":"#];
                format!("{{{}}}", keys[..count].iter().map(|key| inner(key)).collect::<Vec<_>>().join(","))
            }
            4 => "null".into(),
            _ => self.0.bool().to_string(),
        }
    }
}
