# frozen_string_literal: true

module Skidway
  # A plugin's `router`. Events leave the process before a call returns, which blocks while Skidway is behind.
  class Router
    # The most events in a frame.
    FRAME_ITEMS = 512 * 3

    class << self
      # The pipeline's name for each label that the config names.
      attr_accessor :labels

      # What the block emits on this thread belongs to the records in hand, and shares their token.
      def on_behalf_of_request
        Thread.current.thread_variable_set(:has_request, true)
        yield
      ensure
        Thread.current.thread_variable_set(:has_request, false)
      end

      # The flat form of a frame.
      def flatten(events)
        flat = []
        events.each do |time, record|
          raise TypeError, "a record must be a Hash, not #{record.class}" unless record.is_a?(Hash)

          time = Fluent::EventTime.cast(time)
          flat.push(time.sec, time.nsec, record)
        end
        flat
      end
    end

    # Without a label, events go to the plugin's own.
    def initialize(label)
      @label = label && Router.labels.fetch(label) { raise Fluent::ConfigError, "there is no <label #{label}>" }
    end

    def emit(tag, time, record)
      emit_stream(tag, [[time, record]]) if record
    end

    def emit_stream(tag, events)
      Router.flatten(events).each_slice(FRAME_ITEMS) { |flat| send_events(tag, nil, flat) }
      nil
    end
    alias emit_array emit_stream

    def emit_error_event(tag, time, record, error)
      reason = error.is_a?(Exception) ? Failure.describe(error, record) : error.to_s
      record = { 'message' => record } unless record.is_a?(Hash)
      send_events(tag, reason, Router.flatten([[time || Fluent::EventTime.now, record]]))
      nil
    end

    private

    def send_events(tag, reason, flat)
      kind = Thread.current.thread_variable_get(:has_request) ? 'made' : 'emit'
      size = Skidway.channel.write(kind, @label, tag.to_s, reason, flat)
      Skidway.credit.spend(size) if kind == 'emit'
    end
  end
end
