# frozen_string_literal: true

# The classes of Fluentd 0.12.
module Fluent
  # They read flat parameters, and have @router from the start.
  module Compat
    # What they share.
    module Flat
      include PluginHelper::CompatParameters

      def configure(conf)
        router
        super
      end
    end

    # What an old output calls when it is done with a stream.
    module NullOutputChain
      def self.next; end

      def self.instance
        self
      end
    end

    class Input < Plugin::Input
      include Flat
    end

    class Filter < Plugin::Filter
      include Flat
    end

    # A subclass defines emit(tag, events, chain).
    class Output < Plugin::Output
      include Flat

      def process(tag, events)
        emit(tag, events, NullOutputChain)
      end
    end

    # A subclass defines format and write.
    class BufferedOutput < Plugin::Output
      include Flat

      def configure(conf)
        compat_parameters_buffer(conf, default_chunk_key: self.class.config_schema.sections[:buffer]
                                                                  .defaults[:chunk_keys].join)
        super
      end
    end

    # A subclass defines write_objects(tag, chunk).
    class ObjectBufferedOutput < BufferedOutput
      config_section(:buffer) { config_set_default :chunk_keys, ['tag'] }

      def write(chunk)
        write_objects(chunk.metadata.tag, chunk)
      end
    end

    # Its chunks have a `key`: their time, in time_slice_format.
    class TimeSlicedOutput < BufferedOutput
      config_param :time_slice_format, :string, default: '%Y%m%d'
      TimeMixin.declare(self)
      config_section :buffer do
        config_set_default :chunk_keys, ['time']
        config_set_default :timekey, 86_400
      end

      # Slices go by UTC unless the config says otherwise.
      def configure(conf)
        if conf.elements('buffer').empty?
          conf['time_slice_format'] ||= @time_slice_format
          conf['localtime'] ||= conf.key?('timezone').to_s
        end
        super
      end

      def chunk_key(metadata)
        TimeFormatter.new(@time_slice_format, @localtime && !@utc, @timezone).format(metadata.timekey)
      end
    end

    Parser = Plugin::Parser
    Formatter = Plugin::Formatter
  end

  (Compat.constants - [:Flat]).each { |name| const_set(name, Compat.const_get(name)) }
  ParserError = Plugin::Parser::ParserError
end
