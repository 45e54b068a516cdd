# frozen_string_literal: true

module Fluent
  # Events with one tag. A subclass yields the time and the record of each.
  class EventStream
    include Enumerable

    def size
      count
    end

    def length
      size
    end

    def empty?
      size.zero?
    end

    def repeatable?
      true
    end

    def dup
      ArrayEventStream.new(map { |time, record| [time, record.dup] })
    end

    def slice(index, count)
      ArrayEventStream.new(to_a[index, count])
    end

    def to_msgpack_stream(time_int: false, packer: nil)
      packer ||= Skidway::Packer.new
      each { |time, record| packer.write([time_int ? time.to_i : time, record]) }
      packer.full_pack
    end
  end

  # A stream over pairs of time and record.
  class ArrayEventStream < EventStream
    def initialize(entries)
      super()
      @entries = entries
    end

    def size
      @entries.size
    end

    def each(**)
      return to_enum unless block_given?

      @entries.each { |entry| yield entry[0], entry[1] }
      nil
    end
  end

  # A stream of one event.
  class OneEventStream < ArrayEventStream
    def initialize(time, record)
      super([[time, record]])
    end
  end

  # A stream that grows.
  class MultiEventStream < ArrayEventStream
    def initialize(times = [], records = [])
      super(times.zip(records))
    end

    def add(time, record)
      @entries << [time, record]
    end
  end

  # A stream over the result of to_msgpack_stream.
  class MessagePackEventStream < ArrayEventStream
    def initialize(bytes, *, **)
      super(Skidway::Unpacker.new.feed(bytes).to_a)
    end
  end
end
