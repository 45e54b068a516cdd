# frozen_string_literal: true

module Fluent
  # The modules behind `helpers :name`.
  module PluginHelper
    def self.find(name)
      constant = name.to_s.split('_').map(&:capitalize).join
      return const_get(constant) if const_defined?(constant, false)

      raise ConfigError, "Skidway doesn't have the plugin helper `#{name}`"
    end

    # Every plugin has `router`. This marks one that means to emit.
    module EventEmitter
      def event_emitter_router(label)
        Skidway::Router.new(label)
      end
    end

    # The plugins that a plugin creates, which follow its lifecycle.
    module Owner
      Plugin::Base::LIFECYCLE.each_key do |step|
        define_method(step) { super().tap { owned_plugins.each_value(&step) } }
      end

      private

      def owned_plugins
        @owned_plugins ||= {}
      end

      # Without a type or a conf, it comes from the plugin's section with that usage as its argument.
      def owned_plugin(kind, section, usage: '', type: nil, conf: nil, default_type: nil)
        return owned_plugins[[kind, usage]] if owned_plugins.key?([kind, usage]) && !type && !conf

        conf = owned_element(section, usage, conf)
        plugin = Plugin.create(kind, (type || owned_type(section, conf, default_type)).to_s, self)
        plugin.configure(conf)
        plugin.start if started?
        owned_plugins[[kind, usage]] = plugin
      end

      def owned_type(section, conf, default_type)
        conf['@type'] || self.class.config_schema.sections[section].defaults[:@type] || default_type or
          raise ConfigError, "@type is required in <#{section}>"
      end

      def owned_element(section, usage, conf)
        conf ||= config.elements(name: section.to_s, arg: usage).first || {}
        conf = conf.corresponding_config_element if conf.is_a?(Config::Section)
        return conf if conf.is_a?(Config::Element)

        Config::Element.new(section.to_s, usage, conf.transform_keys(&:to_s), [])
      end
    end

    # parser_create
    module Parser
      include Owner
      include Configurable

      config_section :parse, param_name: :parser_configs, init: true do
        config_argument :usage, :string, default: ''
        config_param :@type, :string, default: nil
      end

      def parser_create(**options)
        owned_plugin('parser', :parse, **options)
      end
    end

    # formatter_create
    module Formatter
      include Owner
      include Configurable

      config_section :format, param_name: :formatter_configs, init: true do
        config_argument :usage, :string, default: ''
        config_param :@type, :string, default: nil
      end

      def formatter_create(**options)
        owned_plugin('formatter', :format, **options)
      end
    end
  end
end
