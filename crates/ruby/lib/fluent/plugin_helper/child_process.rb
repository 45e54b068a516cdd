# frozen_string_literal: true

module Fluent
  module PluginHelper
    # child_process_execute
    module ChildProcess
      include Timer

      STREAMS = { write: %i[in], read: %i[out], stderr: %i[err], read_with_stderr: %i[out err] }.freeze

      # The block gets a pipe for each item of `mode`. Without an interval, the command runs once.
      def child_process_execute(title, command, interval: nil, immediate: false, **options, &block)
        run = -> { start_child(title, command, options, &block) if options[:parallel] || !child_process_exist?(title) }
        run.call if immediate || !interval
        timer_execute(title, interval) { run.call } if interval
      end

      def child_process_exist?(title)
        child_processes.value?(title) || child_processes.key?(title)
      end

      def child_process_running?
        thread_current_running?
      end

      def child_process_id
        ::Thread.current[:child_process_id]
      end

      def shutdown
        child_processes.dup.each_key { |pid| signal_child(pid, :TERM) }
        super
      end

      private

      def child_processes
        @child_processes ||= {}
      end

      def start_child(title, command, options, &block)
        pipes = options.fetch(:mode, %i[read write]).to_h { |mode| [mode, child_pipe(mode, options)] }
        pid = spawn_child(command, options, pipes.transform_values(&:last))
        child_processes[pid] = title
        thread_create(title) { tend_child(pid, pipes.values.map(&:first), options, &block) }
      end

      # Our end, and the child's.
      def child_pipe(mode, options)
        ends = IO.pipe(options.fetch(:external_encoding, 'ascii-8bit'))
        mode == :write ? ends.reverse : ends
      end

      def spawn_child(command, options, ends)
        streams = { out: File::NULL, err: options[:stderr] == :connect ? :err : File::NULL }
        ends.each { |mode, pipe| STREAMS.fetch(mode).each { |stream| streams[stream] = pipe } }
        Process.spawn(options[:env] || {}, *command_line(command, options), **streams, **options.slice(:chdir).compact)
      ensure
        ends.each_value(&:close)
      end

      # With arguments, no shell reads it.
      def command_line(command, options)
        options[:arguments] ? [[command, options[:subprocess_name] || command], *options[:arguments]] : [command]
      end

      def tend_child(pid, pipes, options)
        ::Thread.current[:child_process_id] = pid
        yield(*pipes) if block_given?
      rescue StandardError => e
        log.warn("reading from a child process failed: #{Skidway::Failure.describe(e)}") unless e.is_a?(IOError)
      ensure
        reap_child(pid, options)
        pipes.each(&:close)
      end

      def reap_child(pid, options)
        waiter = Process.detach(pid)
        signal_child(pid, :KILL) unless waiter.join(options[:wait_timeout])
        child_processes.delete(pid)
        options[:on_exit_callback]&.call(waiter.value)
      end

      def signal_child(pid, signal)
        Process.kill(signal, pid)
      rescue Errno::ESRCH
        nil
      end
    end
  end
end
