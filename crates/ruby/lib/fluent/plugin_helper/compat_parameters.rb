# frozen_string_literal: true

module Fluent
  module PluginHelper
    # Makes sections of the flat parameters of Fluentd 0.12.
    module CompatParameters
      BUFFER_PARAMS = {
        'buffer_type' => '@type', 'buffer_path' => 'path', 'num_threads' => 'flush_thread_count',
        'disable_retry_limit' => 'retry_forever', 'retry_limit' => 'retry_max_times',
        'max_retry_wait' => 'retry_max_interval', 'buffer_chunk_limit' => 'chunk_limit_size',
        'buffer_queue_limit' => 'queue_limit_length', 'buffer_queue_full_action' => 'overflow_action',
        'time_slice_wait' => 'timekey_wait', 'flush_interval' => 'flush_interval', 'retry_wait' => 'retry_wait',
        'flush_at_shutdown' => 'flush_at_shutdown'
      }.freeze
      TIME_KEYS = %w[time_key time_format timezone localtime utc].freeze
      PARSER_KEYS = %w[types keys delimiter label_delimiter keep_time_key null_empty_string null_value_pattern
                       message_key].freeze
      FORMATTER_KEYS = %w[delimiter force_quotes keys fields label_delimiter output_time output_tag message_key
                          add_newline output_type].freeze
      SLICES = { '%S' => '1', '%M' => '60', '%H' => '3600', '' => '86400' }.freeze

      def compat_parameters_convert(conf, *groups, **options)
        groups.each { |group| send("compat_parameters_#{group}", conf, **(group == :buffer ? options : {})) }
        conf
      end

      def compat_parameters_buffer(conf, default_chunk_key: '')
        values = compat_values(conf, BUFFER_PARAMS.keys).transform_keys(BUFFER_PARAMS)
        slice = conf['time_slice_format']
        return if values.empty? && !slice

        key = slice ? 'time' : default_chunk_key
        compat_section(conf, 'buffer', key == 'time' ? values.merge(compat_timekey(conf, slice.to_s)) : values, key)
      end

      def compat_parameters_inject(conf)
        values = compat_values(conf, ['tag_key', *TIME_KEYS])
        values['tag_key'] ||= 'tag' if Config.bool_value(conf['include_tag_key'])
        values = { 'time_key' => 'time', 'time_type' => 'string', **values } if compat_on?(conf, 'include_time_key')
        values['time_type'] = 'unixtime' if compat_on?(conf, 'time_as_epoch')
        compat_section(conf, 'inject', values) if values['tag_key'] || values['time_key']
      end

      def compat_parameters_extract(conf)
        values = compat_values(conf, ['tag_key', *TIME_KEYS])
        values['time_type'] = 'string' if values['time_format']
        values = { 'time_key' => 'time', **values, 'time_type' => 'unixtime' } if compat_on?(conf, 'time_as_epoch')
        compat_section(conf, 'extract', values) if values['tag_key'] || values['time_key']
      end

      def compat_parameters_parser(conf)
        type = conf['format'] or return
        named = type.start_with?('/') ? { '@type' => 'regexp', 'expression' => type } : { '@type' => type }
        compat_section(conf, 'parse', compat_values(conf, PARSER_KEYS + TIME_KEYS).merge(named))
      end

      def compat_parameters_formatter(conf)
        values = compat_values(conf, FORMATTER_KEYS + TIME_KEYS)
        compat_section(conf, 'format', conf['format'] ? values.merge('@type' => conf['format']) : values)
      end

      private

      def compat_on?(conf, key)
        Config.bool_value(conf[key])
      end

      def compat_values(conf, keys)
        keys.to_h { |key| [key, conf[key]] }.compact
      end

      def compat_timekey(conf, slice)
        utc = conf.key?('localtime') && !compat_on?(conf, 'localtime') ? 'true' : conf['utc']
        { 'timekey' => SLICES.find { |unit, _| slice.include?(unit) }.last, 'timekey_zone' => conf['timezone'],
          'timekey_use_utc' => utc }.compact
      end

      def compat_section(conf, name, values, argument = '')
        conf.add_element(name, argument).update(values) if values.any? && conf.elements(name).empty?
      end
    end
  end
end
