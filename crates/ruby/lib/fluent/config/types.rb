# frozen_string_literal: true

module Fluent
  # The types of config_param.
  module Config
    SIZE_UNITS = { 'k' => 1 << 10, 'm' => 1 << 20, 'g' => 1 << 30, 't' => 1 << 40 }.freeze
    TIME_UNITS = { 's' => 1, 'm' => 60, 'h' => 3600, 'd' => 86_400 }.freeze

    class << self
      def size_value(text)
        text && (text.to_s.to_i * SIZE_UNITS.fetch(text.to_s[/\d([kmgt])/i, 1]&.downcase, 1))
      end

      def time_value(text)
        unit = TIME_UNITS[text.to_s[/\A\d+([smhd])/, 1]]
        return text.to_i * unit if unit

        text && (text.to_f * TIME_UNITS.fetch(text.to_s[-1], 1))
      end

      def bool_value(text)
        { 'true' => true, 'yes' => true, '' => true, 'false' => false, 'no' => false }[text&.to_s]
      end

      def regexp_value(text)
        source, flags = text.match(%r{\A/(.*)/([a-z]*)\z}m)&.captures || [text, '']
        Regexp.new(source, { 'i' => 1, 'x' => 2, 'm' => 4 }.sum { |flag, bit| flags.include?(flag) ? bit : 0 })
      end

      def enum_value(text, options)
        options.fetch(:list).find { |choice| choice.to_s == text.to_s } or
          raise ConfigError, "valid options are #{options[:list].join(',')} but got #{text}"
      end

      def array_value(text, options = {})
        items = split(text, '[')
        options[:value_type] ? items.map { |item| convert(options[:value_type], item) } : items
      end

      def hash_value(text, options = {})
        map = split(text, '{')
        map = map.to_h { |pair| pair.partition(':').values_at(0, 2) } if map.is_a?(Array)
        map = map.transform_keys(&:to_sym) if options[:symbolize_keys]
        options[:value_type] ? map.transform_values { |value| convert(options[:value_type], value) } : map
      end

      def convert(type, value, options = {})
        Configurable.lookup_type(type).call(value, options)
      end

      private

      def split(text, bracket)
        return text unless text.is_a?(String)

        text.start_with?(bracket) ? JSON.parse(text) : text.strip.split(/\s*,\s*/)
      end
    end

    TYPES = {
      string: ->(value, _) { value.to_s.dup },
      integer: ->(value, _) { value.to_i },
      float: ->(value, _) { value.to_f },
      size: ->(value, _) { size_value(value) },
      time: ->(value, _) { time_value(value) },
      bool: ->(value, _) { bool_value(value) },
      regexp: ->(value, _) { regexp_value(value) },
      enum: method(:enum_value),
      array: method(:array_value),
      hash: method(:hash_value)
    }.freeze
  end
end
