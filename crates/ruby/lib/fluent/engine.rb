# frozen_string_literal: true

module Fluent
  # What plugins ask of Fluentd as a whole.
  module Engine
    SystemConfig = Struct.new(:workers, :root_dir, :file_permission, :dir_permission, :process_name, :log_level)

    module_function

    def now
      EventTime.now
    end

    def emit(tag, time, record)
      Skidway::Router.new('@ROOT').emit(tag, time, record)
    end

    def emit_stream(tag, events)
      Skidway::Router.new('@ROOT').emit_stream(tag, events)
    end

    def system_config
      @system_config ||= SystemConfig.new(1)
    end

    def worker_id
      0
    end

    def msgpack_factory
      MessagePackFactory
    end
  end

  # Packers and unpackers that know EventTime.
  module MessagePackFactory
    class << self
      def packer(io = nil)
        Skidway::Packer.new(io)
      end
      alias msgpack_packer packer
      alias thread_local_msgpack_packer packer

      def unpacker(io = nil)
        Skidway::Unpacker.new(io)
      end
      alias msgpack_unpacker unpacker

      def engine_factory
        self
      end
    end
  end

  # A clock that never goes back.
  module Clock
    def self.now
      Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end
  end

  # The names of chunks.
  module UniqueId
    def self.generate
      Random.urandom(16)
    end

    def self.hex(id)
      id.unpack1('H*')
    end
  end
end
