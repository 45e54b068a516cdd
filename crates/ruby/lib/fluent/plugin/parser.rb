# frozen_string_literal: true

module Fluent
  module Plugin
    # A subclass defines parse, which yields a time and a record, or two nils.
    class Parser < Owned
      include TimeMixin::Parser

      class ParserError < StandardError; end

      TimeParser = Fluent::TimeParser
      CONVERTERS = {
        'string' => ->(value, _) { value.to_s },
        'integer' => ->(value, _) { value.to_s.to_i },
        'float' => ->(value, _) { value.to_s.to_f },
        'bool' => ->(value, _) { %w[true yes 1].include?(value.to_s.downcase) },
        'time' => ->(value, format) { %w[unixtime float].include?(format) ? value.to_f : read_time(value, format) },
        'array' => ->(value, delimiter) { value.is_a?(Array) ? value : value.to_s.split(delimiter || ',') }
      }.freeze

      def self.read_time(value, format)
        TimeParser.new(format).parse(value)
      rescue TimeParser::TimeParseError
        nil
      end

      config_param :types, :hash, value_type: :string, default: nil
      config_param :time_key, :string, default: nil
      config_param :time_type, :enum, list: %i[float unixtime string], default: :string
      config_param :null_value_pattern, :regexp, default: nil
      config_param :null_empty_string, :bool, default: false
      config_param :estimate_current_event, :bool, default: true
      config_param :keep_time_key, :bool, default: false

      def configure(conf)
        super
        @time_parser = time_parser_create
        @type_converters = @types&.transform_values { |type| converter(*type.split(':', 2)) }
        self
      end

      def call(...)
        parse(...)
      end

      def implement?(feature)
        respond_to?(feature)
      end

      def parser_type
        :text_per_line
      end

      def parse_time(record)
        return (EventTime.now if @estimate_current_event) unless @time_key && record.key?(@time_key)

        @time_parser.parse(@keep_time_key ? record[@time_key] : record.delete(@time_key))
      rescue TimeParser::TimeParseError => e
        raise ParserError, e.message
      end

      def convert_values(time, record)
        clear_nulls(record) if @null_empty_string || @null_value_pattern
        @type_converters&.each { |key, convert| record[key] = convert.call(record[key]) unless record[key].nil? }
        [time, record]
      end

      private

      def clear_nulls(record)
        record.transform_values! { |value| value unless null?(value) }
      end

      def null?(value)
        value.is_a?(String) && ((@null_empty_string && value.empty?) || @null_value_pattern&.match?(value.scrub))
      end

      def converter(type, option = nil)
        convert = CONVERTERS.fetch(type) { raise ConfigError, "unknown value conversion '#{type}'" }
        ->(value) { convert.call(value, option) }
      end
    end
  end
end
