# frozen_string_literal: true

module Fluent
  module Config
    # Reads the values that a schema declares from an element.
    class Reader
      def initialize(plugin)
        @plugin = plugin
      end

      def read(schema, element)
        values = schema.defaults.transform_values { |value| copy(value) }
        schema.params.each { |name, param| read_param(values, name, param, element) }
        schema.sections.each_value { |section| values[section.variable_name] = read_sections(section, element) }
        values
      end

      private

      def copy(value)
        value.is_a?(String) || value.is_a?(Array) || value.is_a?(Hash) ? value.dup : value
      end

      def read_param(values, name, param, element)
        text = written(name, param, element)
        if text.nil?
          return if values.key?(name) || param[:deprecated] || param[:obsoleted]

          raise ConfigError, "'#{name}' parameter is required in <#{element.name}>"
        end
        check_age(name, param)
        values[name] = convert(name, param, text)
      end

      def written(name, param, element)
        return (element.arg unless element.arg.to_s.empty?) if param[:argument]

        [name, *param[:alias]].map { |key| element[key.to_s] }.compact.first
      end

      def check_age(name, param)
        raise ObsoletedParameterError, "'#{name}' is already removed: #{param[:obsoleted]}" if param[:obsoleted]

        $log.warn("'#{name}' parameter is deprecated: #{param[:deprecated]}") if param[:deprecated]
      end

      def convert(name, param, text)
        return param[:convert].call(text, param) unless param[:custom]

        @plugin.instance_exec(*[text, param, name].first([param[:convert].arity, 1].max), &param[:convert])
      rescue ConfigError, JSON::ParserError, RegexpError => e
        raise ConfigError, "'#{name}': #{param[:secret] ? 'its value is not valid' : e.message}"
      end

      def read_sections(schema, parent)
        found = elements_for(schema, parent)
        check_count(schema, found.size)
        sections = found.map { |element| Section.new(read(schema, element), element) }
        schema.multi? ? sections : sections.first
      end

      def elements_for(schema, parent)
        found = parent.elements(schema.name.to_s, *schema.options[:alias]&.to_s)
        found.empty? && schema.options[:init] ? [Element.new(schema.name.to_s, '', {}, [])] : found
      end

      def check_count(schema, count)
        raise ConfigError, "'<#{schema.name}>' sections are required" if count.zero? && schema.options[:required]
        raise ConfigError, "'<#{schema.name}>' section cannot be written twice or more" if count > 1 && !schema.multi?
      end
    end
  end
end
