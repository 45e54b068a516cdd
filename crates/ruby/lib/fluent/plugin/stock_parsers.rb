# frozen_string_literal: true

module Fluent
  module Plugin
    # The parsers that a Ruby plugin can create or build on. A subclass defines `fields`.
    class StockParser < Parser
      def parse(text)
        record = fields(text)
        record ? yield(*convert_values(parse_time(record), record)) : yield(nil, nil)
      end
    end

    # The whole text as one field.
    class NoneParser < StockParser
      Plugin.register_parser('none', self)
      config_param :message_key, :string, default: 'message'

      def fields(text)
        { @message_key => text }
      end
    end

    # A JSON object.
    class JSONParser < StockParser
      Plugin.register_parser('json', self)
      config_set_default :time_key, 'time'
      config_set_default :time_type, :float

      def configure(conf)
        conf['time_type'] ||= 'string' if conf['time_format']
        super
      end

      def fields(text)
        record = JSON.parse(text)
        record if record.is_a?(Hash)
      rescue JSON::ParserError
        nil
      end
    end

    # The named groups of a pattern.
    class RegexpParser < StockParser
      Plugin.register_parser('regexp', self)
      config_param :expression, :regexp
      config_set_default :time_key, 'time'

      def fields(text)
        @expression.match(text)&.named_captures&.compact
      end
    end

    # Pairs of label and value.
    class LabeledTSVParser < StockParser
      Plugin.register_parser('ltsv', self)
      config_param :delimiter, :string, default: "\t"
      config_param :delimiter_pattern, :regexp, default: nil
      config_param :label_delimiter, :string, default: ':'
      config_set_default :time_key, 'time'

      def fields(text)
        pairs = text.split(@delimiter_pattern || @delimiter).map { |pair| pair.split(@label_delimiter, 2) }
        pairs.select { |pair| pair.size == 2 }.to_h
      end
    end

    # Values between tabs.
    class TSVParser < StockParser
      Plugin.register_parser('tsv', self)
      config_param :keys, :array, value_type: :string
      config_param :delimiter, :string, default: "\t"

      def fields(text)
        @keys.zip(text.split(@delimiter, @keys.size)).to_h
      end
    end

    # Values between commas, which may be quoted.
    class CSVParser < TSVParser
      Plugin.register_parser('csv', self)
      config_set_default :delimiter, ','

      def fields(text)
        @keys.zip(CSV.parse_line(text, col_sep: @delimiter) || []).to_h
      end
    end
  end
end
