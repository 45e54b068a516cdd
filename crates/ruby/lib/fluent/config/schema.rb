# frozen_string_literal: true

module Fluent
  module Config
    # What a class or a config_section declares.
    class Schema
      attr_reader :name, :options, :params, :defaults, :sections

      def initialize(name, options = {})
        @name = name
        @options = options
        @params = {}
        @defaults = {}
        @sections = {}
      end

      def config_param(name, type = nil, **options, &block)
        type ||= options[:type] || :string
        convert = block || Configurable.lookup_type(type)
        params[name.to_sym] = options.merge(convert: convert, custom: !block.nil?)
        config_set_default(name, options[:default]) if options.key?(:default)
      end

      def config_argument(name, type = nil, **options, &block)
        config_param(name, type, **options, argument: true, &block)
      end

      def config_set_default(name, value)
        defaults[name.to_sym] = value
      end

      def config_section(name, **options, &block)
        section = Schema.new(name.to_sym, options)
        section.instance_exec(&block) if block
        add_section(section)
      end

      def desc(_text); end

      def config_set_desc(_name, _text); end

      def variable_name
        (options[:param_name] || name).to_sym
      end

      def multi?
        options.fetch(:multi, true)
      end

      # A new schema, with what a subclass adds. The shape of a section stays as it was first declared.
      def merge(other)
        merged = Schema.new(name, other.options.merge(options))
        [self, other].each do |schema|
          merged.params.update(schema.params)
          merged.defaults.update(schema.defaults)
          schema.sections.each_value { |section| merged.add_section(section) }
        end
        merged
      end

      protected

      def add_section(section)
        sections[section.name] = sections[section.name]&.merge(section) || section
      end
    end
  end
end
