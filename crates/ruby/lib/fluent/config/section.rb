# frozen_string_literal: true

module Fluent
  module Config
    # The values of a config_section, by method or by [].
    class Section
      attr_reader :corresponding_config_element

      def initialize(values = {}, element = nil)
        @values = values
        @corresponding_config_element = element
        # Real methods, since names such as `method` and `hash` would never reach method_missing.
        values.each_key do |key|
          define_singleton_method(key) { @values[key] }
          define_singleton_method("#{key}=") { |value| @values[key] = value }
        end
      end

      def [](key)
        @values[key.to_sym]
      end

      def []=(key, value)
        @values[key.to_sym] = value
      end

      def to_h
        @values
      end

      def dup
        Section.new(@values.dup, corresponding_config_element)
      end
    end
  end
end
