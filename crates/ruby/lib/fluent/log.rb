# frozen_string_literal: true

module Fluent
  # Writes to Skidway's log, under the plugin's name.
  class Log
    LEVEL_TRACE = 0
    LEVEL_DEBUG = 1
    LEVEL_INFO = 2
    LEVEL_WARN = 3
    LEVEL_ERROR = 4
    LEVEL_FATAL = 5
    LEVEL_TEXT = %w[trace debug info warn error fatal].freeze

    attr_accessor :level

    def initialize
      @level = LEVEL_INFO
    end

    LEVEL_TEXT.each_with_index do |name, rank|
      define_method(name) do |*parts, &block|
        next if rank < level

        parts << block.call if block
        Skidway.channel.write('log', name, parts.map { |part| show(part) }.join(' '))
        nil
      end
      define_method("#{name}?") { rank >= level }
      define_method("on_#{name}") { |&block| block.call if rank >= level }
      define_method("#{name}_backtrace") { |trace = $ERROR_INFO&.backtrace| trace&.each { |line| send(name, line) } }
    end
    alias write info
    alias puts info
    alias << info

    private

    def show(part)
      (part.is_a?(Hash) ? part.map { |key, value| show_pair(key, value) }.join(' ') : part.to_s).b
    end

    def show_pair(key, value)
      return "#{key}=#{value.inspect}" unless value.is_a?(Exception)

      message = value.is_a?(NameError) ? Skidway::Failure.message(value) : value.message
      "error_class=#{value.class} #{key}=#{message.inspect}"
    end
  end

  # Gives a class `log`.
  module PluginLoggerMixin
    attr_writer :log

    def log
      @log || $log
    end
  end
end

$log = Fluent::Log.new
