# frozen_string_literal: true

module Skidway
  # The events that a plugin is given. An exception in a block over them costs that event, and the others go on.
  class GuardedStream < Fluent::EventStream
    # `failures` collects reasons by position, counted from `first`. The block says if an error is the record's fault.
    def initialize(flat, failures, first = 0, &blame)
      super()
      @flat = flat
      @failures = failures
      @first = first
      @blame = blame
    end

    def size
      @flat.size / 3
    end

    def each(**)
      return to_enum unless block_given?

      position = @first - 1
      Skidway.each_event(@flat) do |time, record|
        yield time, record unless @failures.key?(position += 1)
      rescue *Failure::KINDS => e
        raise if @blame && !@blame.call(e)

        @failures[position] = Failure.describe(e, record)
      end
    end
  end
end
