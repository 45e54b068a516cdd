# frozen_string_literal: true

module Fluent
  module PluginHelper
    # Adds what <inject> names to a record.
    module Inject
      include Configurable

      UNITS = { unixtime: 1, unixtime_millis: 10**3, unixtime_micros: 10**6, unixtime_nanos: 10**9 }.freeze

      config_section :inject, param_name: :inject_config, multi: false do
        %i[hostname_key hostname worker_id_key tag_key time_key].each { |name| config_param name, default: nil }
        config_param :time_type, :enum, list: [:float, :string, *UNITS.keys], default: :float
        TimeMixin.declare(self)
      end

      def inject_values_to_record(tag, time, record)
        return record unless (keys = @inject_config)

        added = { keys.hostname_key => injected_hostname, keys.worker_id_key => fluentd_worker_id, keys.tag_key => tag }
        added[keys.time_key] = injected_time(EventTime.cast(time)) if keys.time_key
        added.delete(nil)
        record.merge(added)
      end

      def inject_values_to_event_stream(tag, events)
        ArrayEventStream.new(events.map { |time, record| [time, inject_values_to_record(tag, time, record)] })
      end

      private

      def injected_hostname
        @inject_config.hostname ||= ::Socket.gethostname
      end

      def injected_time(time)
        case @inject_config.time_type
        when :float then time.to_r.truncate(6).to_f
        when :string then (@inject_times ||= TimeFormatter.new(*TimeMixin.arguments(@inject_config))).format(time)
        else (time.to_r * UNITS[@inject_config.time_type]).floor
        end
      end
    end

    # Takes what <extract> names from a record.
    module Extract
      include Configurable

      config_section :extract, param_name: :extract_config, multi: false do
        %i[tag_key time_key].each { |name| config_param name, :string, default: nil }
        %i[keep_tag_key keep_time_key].each { |name| config_param name, :bool, default: false }
        config_param :time_type, :enum, list: %i[float unixtime string], default: :float
        TimeMixin.declare(self)
      end

      def extract_tag_from_record(record)
        extracted(record, :tag_key, :keep_tag_key)&.to_s
      end

      def extract_time_from_record(record)
        value = extracted(record, :time_key, :keep_time_key) or return
        return NumericTimeParser.new(@extract_config.time_type).parse(value) if @extract_config.time_type != :string

        (@extract_times ||= TimeParser.new(*TimeMixin.arguments(@extract_config))).parse(value)
      end

      private

      def extracted(record, key_option, keep_option)
        key = @extract_config&.[](key_option) or return
        @extract_config[keep_option] ? record[key] : record.delete(key)
      end
    end
  end
end
