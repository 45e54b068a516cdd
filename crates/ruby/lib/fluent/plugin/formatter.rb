# frozen_string_literal: true

module Fluent
  module Plugin
    # A subclass defines format, which returns the text of an event.
    class Formatter < Owned
      include TimeMixin::Formatter

      def formatter_type
        :text_per_line
      end
    end

    # The formatters that a Ruby plugin can create or build on. A subclass defines `line`.
    class StockFormatter < Formatter
      config_param :add_newline, :bool, default: true
      config_param :newline, :enum, list: %i[lf crlf], default: :lf

      def format(tag, time, record)
        ending = @newline == :crlf ? "\r\n" : "\n"
        "#{line(tag, time, record)}#{ending if @add_newline}"
      end
    end

    # The record as JSON.
    class JSONFormatter < StockFormatter
      Plugin.register_formatter('json', self)

      def line(_tag, _time, record)
        Skidway.to_json_text(record)
      end
    end

    # The record as Ruby shows it.
    class HashFormatter < StockFormatter
      Plugin.register_formatter('hash', self)

      def line(_tag, _time, record)
        record.to_s
      end
    end

    # Time, tag and JSON.
    class OutFileFormatter < JSONFormatter
      Plugin.register_formatter('out_file', self)
      config_param :output_time, :bool, default: true
      config_param :output_tag, :bool, default: true
      config_param(:delimiter, default: "\t") { |name| { 'SPACE' => ' ', 'COMMA' => ',' }.fetch(name.upcase, "\t") }

      def line(tag, time, record)
        @times ||= time_formatter_create
        [(@times.format(time) if @output_time), (tag if @output_tag), super].compact.join(@delimiter)
      end
    end

    # As the stdout output writes.
    class StdoutFormatter < JSONFormatter
      Plugin.register_formatter('stdout', self)
      config_param :output_type, :enum, list: %i[json hash], default: :json

      def line(tag, time, record)
        "#{EventTime.cast(time).inspect} #{tag}: #{@output_type == :json ? super : record}"
      end
    end

    # One field.
    class SingleValueFormatter < StockFormatter
      Plugin.register_formatter('single_value', self)
      config_param :message_key, :string, default: 'message'

      def line(_tag, _time, record)
        record[@message_key]
      end
    end

    # Pairs of label and value.
    class LabeledTSVFormatter < StockFormatter
      Plugin.register_formatter('ltsv', self)
      config_param :delimiter, :string, default: "\t"
      config_param :label_delimiter, :string, default: ':'
      config_param :replacement, :string, default: ' '

      def line(_tag, _time, record)
        record.map { |pair| pair.join(@label_delimiter).gsub(@delimiter, @replacement) }.join(@delimiter)
      end
    end

    # Values between tabs.
    class TSVFormatter < StockFormatter
      Plugin.register_formatter('tsv', self)
      config_param :keys, :array, value_type: :string
      config_param :delimiter, :string, default: "\t"

      def line(_tag, _time, record)
        record.values_at(*@keys).map(&:to_s).join(@delimiter)
      end
    end

    # Values between commas.
    class CsvFormatter < StockFormatter
      Plugin.register_formatter('csv', self)
      config_param :fields, :array, value_type: :string
      config_param(:delimiter, default: ',') { |text| ['\t', 'TAB'].include?(text) ? "\t" : text }
      config_param :force_quotes, :bool, default: true

      def line(_tag, _time, record)
        CSV.generate_line(record.values_at(*@fields), col_sep: @delimiter, force_quotes: @force_quotes).chomp
      end
    end

    # The record as MessagePack.
    class MessagePackFormatter < Formatter
      Plugin.register_formatter('msgpack', self)

      def formatter_type
        :binary
      end

      def format(_tag, _time, record)
        record.to_msgpack
      end
    end
  end
end
