# frozen_string_literal: true

require 'time'

module Fluent
  # The time of an event, to the nanosecond. In arithmetic it stands for its whole seconds.
  class EventTime
    include Comparable

    TYPE = 0

    class << self
      def from_time(time)
        new(time.to_i, time.nsec)
      end

      def now
        new(*Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond).divmod(1_000_000_000))
      end

      def parse(*arguments)
        from_time(Time.parse(*arguments))
      end

      def from_msgpack_ext(bytes)
        new(*bytes.unpack('NN'))
      end

      def eq?(one, other)
        one.is_a?(EventTime) && other.is_a?(EventTime) ? one.to_r == other.to_r : one == other
      end

      # Takes any of the forms in which plugins give a time.
      def cast(time)
        case time
        when EventTime then time
        when Time then from_time(time)
        when Integer then new(time)
        when Numeric then from_time(Time.at(time))
        else raise ArgumentError, "an event's time must be an EventTime, a Time or a number, not #{time.class}"
        end
      end
    end

    attr_reader :sec, :nsec
    alias to_int sec
    alias to_i sec

    def initialize(sec, nsec = 0)
      @sec = sec
      @nsec = nsec
    end

    def <=>(other)
      @sec <=> (other.is_a?(EventTime) ? other.sec : other)
    end

    def coerce(other)
      [other, @sec]
    end

    def to_f
      @sec + (@nsec / 1e9)
    end

    def to_r
      Rational((@sec * 1_000_000_000) + @nsec, 1_000_000_000)
    end

    def to_time
      Time.at(@sec, @nsec, :nanosecond)
    end

    def to_s
      @sec.to_s
    end

    def to_json(*)
      to_s
    end

    def to_msgpack(*arguments)
      @sec.to_msgpack(*arguments)
    end

    def to_msgpack_ext
      [@sec, @nsec].pack('NN')
    end

    def inspect
      to_time.strftime('%Y-%m-%d %H:%M:%S.%N %z')
    end

    def method_missing(name, *arguments, &block)
      @sec.respond_to?(name) ? @sec.public_send(name, *arguments, &block) : super
    end

    def respond_to_missing?(name, include_private = false)
      @sec.respond_to?(name) || super
    end
  end
end
