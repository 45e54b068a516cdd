# frozen_string_literal: true

module Skidway
  # Holds back the threads of a filter or an output while the pipeline hasn't had what they emitted.
  class Credit
    # The bytes that they may emit before they ask for more.
    SHARE = 1 << 20
    # A request that takes longer may need a lock that a waiting thread holds, so the threads go on until it ends.
    PATIENCE = 0.1

    attr_writer :limited

    def initialize
      @lock = Mutex.new
      @changed = ConditionVariable.new
      @spent = 0
      @limited = @asked = false
      @due = nil
    end

    def spend(bytes)
      return unless @limited

      @lock.synchronize do
        @spent += bytes
        ask if @spent >= SHARE && !@asked
        wait unless Thread.current == Thread.main
      end
    end

    def grant
      change do
        @spent = 0
        @asked = false
      end
    end

    def during_request
      change { @due = now + PATIENCE }
      yield
    ensure
      change { @due = nil }
    end

    private

    def ask
      Skidway.channel.write('plea')
      @asked = true
    end

    def wait
      while @asked
        left = @due && (@due - now)
        break if left && left <= 0

        @changed.wait(@lock, left)
      end
    end

    def change
      @lock.synchronize do
        yield
        @changed.broadcast
      end
    end

    def now
      Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end
  end
end
