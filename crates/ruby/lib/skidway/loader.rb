# frozen_string_literal: true

# The first handler of a process that serves a plugin.
module Skidway
  # Finds and configures the plugin, and gives way to its role.
  class Loader
    ROLES = {
      'input' => Role, 'filter' => FilterRole, 'output' => OutputRole, 'parser' => ParserRole,
      'formatter' => FormatterRole
    }.freeze

    def prepare(level, labels, root_dir)
      $log.level = Fluent::Log::LEVEL_TEXT.index(level)
      Router.labels = labels.to_h
      Fluent::Engine.system_config.root_dir = root_dir
      []
    end

    def paths(folders, own_folders, load_path, requires)
      $LOAD_PATH.unshift(*load_path.map { |folder| File.expand_path(folder) })
      Fluent::Plugin.finder = Finder.new(folders, own_folders)
      requires.each { |library| require library }
      []
    end

    # The reply is the role's traits, with the keys that nothing read in second place. It is empty if there is
    # no such plugin.
    def configure(kind, name, section)
      return [] unless Fluent::Plugin.lookup(kind, name)

      plugin = Fluent::Plugin.create(kind, name)
      conf = element(*section)
      plugin.configure(conf)
      raise Fluent::ConfigError, "#{plugin.class}#configure must call super" unless plugin.configured?

      Skidway.handler = ROLES.fetch(kind).new(plugin)
      Skidway.handler.traits.insert(1, conf.unused & conf.keys)
    end

    private

    def element(name, argument, pairs, sections)
      Fluent::Config::Element.new(name, argument, pairs.to_h, sections.map { |section| element(*section) })
    end
  end

  self.handler = Loader.new
end
