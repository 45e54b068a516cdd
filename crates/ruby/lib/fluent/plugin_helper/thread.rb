# frozen_string_literal: true

module Fluent
  module PluginHelper
    # thread_create
    module Thread
      # How long the end waits for all threads together.
      PATIENCE = 1

      # As in Fluentd, an exception that ends the thread ends the process, which then starts again.
      def thread_create(title)
        thread = ::Thread.new do
          ::Thread.current.name = title.to_s
          yield
        rescue *Skidway::Failure::KINDS => e
          log.error("the thread #{title} failed: #{Skidway::Failure.describe(e)}")
          exit!(1) if thread_current_running?
        end
        helper_threads.select!(&:alive?)
        thread.tap { helper_threads << thread }
      end

      def thread_current_running?
        !@helper_threads_stopped
      end

      def thread_exist?(title)
        helper_threads.any? { |thread| thread.alive? && thread.name == title.to_s }
      end
      alias thread_running? thread_exist?

      def stop
        @helper_threads_stopped = true
        super
      end

      def close
        deadline = Clock.now + PATIENCE
        helper_threads.dup.each { |thread| thread.join([deadline - Clock.now, 0].max) || thread.kill }
        super
      end

      private

      def helper_threads
        @helper_threads ||= []
      end
    end
  end
end
