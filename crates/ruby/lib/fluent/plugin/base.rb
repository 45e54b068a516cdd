# frozen_string_literal: true

module Fluent
  module Plugin
    # What every plugin has: options, a log and a lifecycle.
    class Base
      include Configurable
      include PluginLoggerMixin

      # Each step, and the question that tells whether it has been taken.
      LIFECYCLE = {
        start: :started?, after_start: :after_started?, stop: :stopped?, before_shutdown: :before_shutdown?,
        shutdown: :shutdown?, after_shutdown: :after_shutdown?, close: :closed?, terminate: :terminated?
      }.freeze

      LIFECYCLE.each do |step, question|
        define_method(step) { tap { steps_taken << step } }
        define_method(question) { steps_taken.include?(step) }
      end

      def self.helpers(*names)
        names.each { |name| include PluginHelper.find(name) }
      end

      attr_accessor :owner
      attr_writer :router

      def initialize(*)
        super
        @log = $log
      end

      def configured?
        !config.nil?
      end

      def router
        @router ||= Skidway::Router.new(nil)
      end

      def plugin_id
        config&.[]('@id') || "object:#{object_id.to_s(16)}"
      end

      def plugin_id_configured?
        config.key?('@id')
      end

      def plugin_root_dir
        File.join(system_config.root_dir, 'worker0', plugin_id) if system_config.root_dir && plugin_id_configured?
      end

      def system_config
        Engine.system_config
      end

      def fluentd_worker_id
        Engine.worker_id
      end

      def multi_workers_ready?
        true
      end

      def string_safe_encoding(text)
        yield text.scrub('?')
      end

      # The default text would show every option, secrets included, in the message of a NoMethodError.
      def inspect
        "#<#{self.class}>"
      end

      private

      def steps_taken
        @steps_taken ||= []
      end

      def implements?(name)
        respond_to?(name, true) && method(name).owner != Kernel
      end
    end

    # A plugin that another one creates, and whose defaults that one may set in a section.
    class Owned < Base
      private

      def config_schema
        section = owner && owner.class.config_schema.sections[config.name.to_sym]
        super.tap { |schema| schema.defaults.update(section.defaults) if section }
      end
    end

    # A source of events. It emits from threads of its own.
    class Input < Base; end

    # A subclass defines filter, filter_with_time or filter_stream.
    class Filter < Base
      def filter_stream(tag, events)
        with_time = respond_to?(:filter_with_time)
        result = MultiEventStream.new
        events.each do |time, record|
          time, record = with_time ? filter_with_time(tag, time, record) : [time, filter(tag, time, record)]
          result.add(time, checked(record)) if time && record
        end
        result
      end

      private

      def checked(record)
        return record if record.is_a?(Hash)

        place = method(respond_to?(:filter_with_time) ? :filter_with_time : :filter).source_location.join(':')
        raise TypeError, "the filter at #{place} must return a Hash or nil, not #{record.class}"
      end
    end

    # An output without a buffer, which mostly emits again.
    class BareOutput < Base
      def emit_events(tag, events)
        process(tag, events)
      end
    end
  end
end
