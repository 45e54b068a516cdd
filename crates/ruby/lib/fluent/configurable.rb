# frozen_string_literal: true

module Fluent
  # Gives a class config_param, config_section and their kin.
  module Configurable
    @types = Config::TYPES.dup

    class << self
      def included(target)
        target.extend(ClassMethods)
      end

      def register_type(name, callable = nil, &block)
        convert = callable || block
        @types[name.to_sym] = ->(value, options) { convert.arity == 1 ? convert[value] : convert[value, options] }
      end

      def lookup_type(name)
        @types.fetch(name.to_sym) { raise ConfigError, "unknown config_param type `#{name}`" }
      end
    end

    # The declarations.
    module ClassMethods
      def own_schema
        @own_schema ||= Config::Schema.new(name)
      end

      def config_schema
        ancestors.reverse.grep(ClassMethods).map(&:own_schema).reduce(:merge)
      end

      def config_param(name, type = nil, **options, &block)
        own_schema.config_param(name, type, **options, &block)
        attr_accessor(name) if name.match?(/\A\w+\z/) && !options[:skip_accessor]
      end

      def config_argument(name, type = nil, **options, &block)
        config_param(name, type, **options, argument: true, &block)
      end

      def config_section(name, **options, &block)
        variable = own_schema.config_section(name, **options, &block).variable_name
        attr_accessor(variable) unless method_defined?(variable)
      end

      def config_set_default(name, value)
        own_schema.config_set_default(name, value)
      end

      def config_set_desc(_name, _text); end

      def desc(_text); end

      def configured_in(_section); end
    end

    attr_reader :config

    def initialize(*)
      super()
      schema = self.class.config_schema
      assign_config(schema.defaults)
      assign_config(schema.sections.values.to_h { |section| [section.variable_name, ([] if section.multi?)] })
    end

    def configure(conf)
      @config = conf
      assign_config(Config::Reader.new(self).read(config_schema, conf))
      self
    end

    private

    def config_schema
      self.class.config_schema
    end

    def assign_config(values)
      values.each { |name, value| instance_variable_set("@#{name}", value) if name.match?(/\A[[:alpha:]_]\w*\z/) }
    end
  end
end
