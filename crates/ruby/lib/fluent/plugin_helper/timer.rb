# frozen_string_literal: true

module Fluent
  module PluginHelper
    # timer_execute
    module Timer
      include Thread

      # Fluentd runs the timers and servers of a plugin on one thread, so plugins expect one callback at a time.
      CALLBACKS = Monitor.new
      STOPPED = CALLBACKS.new_cond

      # What timer_execute returns.
      Handle = Struct.new(:attached) do
        alias_method :attached?, :attached

        def detach
          self.attached = false
        end
      end

      def timer_execute(title, interval, repeat: true, &block)
        handle = Handle.new(true)
        thread_create(title) do
          due = Clock.now + interval
          while timer_wait(due) && handle.attached?
            run_callback(title, &block)
            handle.detach unless repeat
            due = [due + interval, Clock.now].max
          end
        end
        handle
      end

      def timer_running?
        thread_current_running?
      end

      def stop
        super.tap { CALLBACKS.synchronize { STOPPED.broadcast } }
      end

      private

      # Tells whether the plugin still runs.
      def timer_wait(due)
        CALLBACKS.synchronize do
          while timer_running? && (left = due - Clock.now).positive?
            STOPPED.wait(left)
          end
        end
        timer_running?
      end

      def run_callback(title, &block)
        CALLBACKS.synchronize(&block)
      rescue *Skidway::Failure::KINDS => e
        log.error("#{title} failed: #{Skidway::Failure.describe(e)}")
      end
    end
  end
end
