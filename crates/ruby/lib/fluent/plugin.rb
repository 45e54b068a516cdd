# frozen_string_literal: true

module Fluent
  # The registry of plugin classes.
  module Plugin
    KINDS = %w[input filter output parser formatter storage].freeze
    @classes = {}

    class << self
      attr_accessor :finder

      KINDS.each do |kind|
        define_method("register_#{kind}") { |name, maker| @classes[[kind, name.to_s]] = maker }
        define_method("new_#{kind}") { |name, parent: nil| create(kind, name.to_s, parent) }
      end

      # The class of that name, loaded if need be, or nil.
      def lookup(kind, name)
        finder.load(kind, name) { @classes.key?([kind, name]) }
        @classes[[kind, name]]
      end

      def create(kind, name, owner = nil)
        maker = lookup(kind, name) or
          raise NotFoundPluginError, "a Ruby plugin can't use the #{kind} `#{name}`: there is none in Ruby"
        plugin = maker.is_a?(Class) ? maker.new : maker.call
        plugin.owner = owner if plugin.respond_to?(:owner=)
        plugin
      end
    end
  end
end
