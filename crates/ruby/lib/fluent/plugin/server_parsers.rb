# frozen_string_literal: true

module Fluent
  module Plugin
    # An access log. The subclasses differ in the parts of a line.
    class AccessLogParser < RegexpParser
      APACHE_CLIENT = /(?<host>[^ ]*+) [^ ]*+/.freeze
      config_set_default :time_format, '%d/%b/%Y:%H:%M:%S %z'

      def self.line(client, request, quoted: /[^"]/, more: nil)
        what = /\[(?<time>[^\]]*+)\] "(?<method>\S+)#{request}?"/
        browser = / "(?<referer>#{quoted}*)" "(?<agent>#{quoted}*)"#{more}/
        config_set_default :expression,
                           /^#{client} (?<user>[^ ]*+) #{what} (?<code>[^ ]*+) (?<size>[^ ]*)#{browser}?$/
      end
    end

    # Apache's access log, with every field as text.
    class ApacheParser < AccessLogParser
      Plugin.register_parser('apache', self)
      line APACHE_CLIENT, / +(?<path>[^ ]*+) ++\S*/
    end

    # Apache's access log, with integers, and nil for what is missing.
    class Apache2Parser < AccessLogParser
      Plugin.register_parser('apache2', self)
      QUOTED = /\\"|[^"]/.freeze
      line APACHE_CLIENT, / ++(?<path>#{QUOTED}*?)(?: ++\S*)?/, quoted: QUOTED

      def fields(text)
        record = @expression.match(text)&.named_captures or return
        %w[host user size referer agent].each { |key| record[key] = nil if record[key] == '-' }
        record.merge('code' => record['code'].to_i.nonzero?, 'size' => record['size']&.to_i)
      end
    end

    # The access log of nginx.
    class NginxParser < AccessLogParser
      Plugin.register_parser('nginx', self)
      line(/(?<remote>[^ ]*+) (?<host>[^ ]*+)/, / ++(?<path>[^"]*?)(?: ++\S*)?/,
           more: /(?:\s++"?(?<http_x_forwarded_for>[^"]*)"?)?/)
    end

    # Apache's error log.
    class ApacheErrorParser < RegexpParser
      Plugin.register_parser('apache_error', self)
      SOURCE = /(?: \[pid (?<pid>[^\]]*+)\])?(?: \[client (?<client>[^\]]*+)\])?/.freeze
      config_set_default :expression, /^\[[^ ]*+ (?<time>[^\]]*+)\] \[(?<level>[^\]]*+)\]#{SOURCE} (?<message>.*)/
    end

    # Messages of RFC 3164 and RFC 5424.
    class SyslogParser < Parser
      Plugin.register_parser('syslog', self)
      OLD_BODY = /(?<host>[^ ]*+) (?<ident>[^ :\[]*+)(?:\[(?<pid>\d+)\])?(?:[^:]*+:)? *+(?<message>.*)/.freeze
      NEW_HEADER = /(?<time>[^ ]++) (?<host>[!-~]++) (?<ident>[!-~]++) (?<pid>[!-~]++) (?<msgid>[!-~]++)/.freeze
      NEW_BODY = /#{NEW_HEADER} (?<extradata>-|\[.*?(?<!\\)\])(?: (?<message>.+))?\z/m.freeze
      config_param :message_format, :enum, list: %i[rfc3164 rfc5424 auto], default: :rfc3164
      config_param :with_priority, :bool, default: false
      config_param :rfc5424_time_format, :string, default: '%Y-%m-%dT%H:%M:%S.%L%z'
      config_param :parser_engine, :enum, list: %i[regexp], default: :regexp, alias: :parser_type

      def configure(conf)
        super
        old_format = @time_format || '%b %d %H:%M:%S'
        new_format = (@time_format if @message_format == :rfc5424) || @rfc5424_time_format
        stamp = /(?<time>[^ ]++(?: ++[^ ]++){#{old_format.split.size - 1}})/
        @old = standard(/<(?<pri>\d{1,3})> ?/, /#{stamp} #{OLD_BODY}/, old_format)
        @new = standard(/<(?<pri>\d{1,3})>\d{1,3} /, NEW_BODY, new_format, '%Y-%m-%dT%H:%M:%S%z')
        self
      end

      def parse(text)
        pattern, clocks = new_standard?(text) ? @new : @old
        match = pattern.match(text) or return yield(nil, nil)
        record = fields(match)
        yield read_time(@keep_time_key ? record['time'] : record.delete('time'), *clocks), record
      end

      private

      def fields(match)
        record = match.named_captures.compact
        record['pri'] &&= record['pri'].to_i
        record['message'] &&= record['message'].chomp
        record
      end

      def standard(priority, body, *formats)
        [/\A#{priority if @with_priority}#{body}/, formats.map { |format| time_parser_create(format: format) }]
      end

      def new_standard?(text)
        @message_format == :auto ? text.match?(/\A<\d{1,3}>[1-9]\d{0,2} /) : @message_format == :rfc5424
      end

      def read_time(text, clock, fallback = nil)
        clock.parse(text.squeeze(' '))
      rescue TimeParser::TimeParseError
        fallback ? fallback.parse(text) : raise
      end
    end
  end
end
