# frozen_string_literal: true

module Fluent
  module Plugin
    # A destination. A subclass defines process or emit, or for a buffer write or try_write.
    class Output < Base
      include Placeholders

      config_param :time_as_integer, :bool, default: false

      # Skidway does the buffering. These are here for plugins that read them or set their defaults.
      config_section :buffer, param_name: :buffer_config, init: true, multi: false do
        config_argument :chunk_keys, :array, value_type: :string, default: []
        {
          string: { '@type': 'memory', path: nil, timekey_zone: nil },
          time: { timekey: nil, timekey_wait: 600, flush_interval: 60, delayed_commit_timeout: 60, retry_wait: 1,
                  retry_timeout: 259_200, retry_max_interval: nil },
          size: { chunk_limit_size: 8 << 20, total_limit_size: 512 << 20 },
          integer: { chunk_limit_records: nil, flush_thread_count: 1, retry_max_times: nil, queue_limit_length: nil },
          bool: { timekey_use_utc: false, retry_forever: false, flush_at_shutdown: nil }
        }.each { |type, defaults| defaults.each { |name, default| config_param name, type, default: default } }
        config_param :flush_mode, :enum, list: %i[default lazy interval immediate], default: :default
        config_param :overflow_action, :enum, list: %i[throw_exception exception block drop_oldest_chunk],
                                              default: :throw_exception
      end

      attr_reader :chunk_keys, :chunk_key_tag, :chunk_key_time
      attr_accessor :delayed_commit_timeout

      def configure(conf)
        super
        @chunk_keys = @buffer_config.chunk_keys - %w[tag time]
        @chunk_key_tag = @buffer_config.chunk_keys.include?('tag')
        @chunk_key_time = @buffer_config.chunk_keys.include?('time')
        @delayed_commit_timeout = @buffer_config.delayed_commit_timeout
        self
      end

      def implement?(feature)
        case feature
        when :synchronous then implements?(:process) || implements?(:emit)
        when :buffered then implements?(:write)
        when :delayed_commit then implements?(:try_write)
        when :custom_format then implements?(:format)
        end
      end

      def prefer_buffered_processing
        true
      end

      def prefer_delayed_commit
        true
      end

      def formatted_to_msgpack_binary?
        false
      end
      alias formatted_to_msgpack_binary formatted_to_msgpack_binary?

      def commit_write(chunk_id, **)
        Skidway.handler.commits.settle(chunk_id, true)
      end

      def rollback_write(chunk_id, **)
        Skidway.handler.commits.settle(chunk_id, false)
      end
    end
  end
end
