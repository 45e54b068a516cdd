# frozen_string_literal: true

module Skidway
  # Waits for the commit_write that follows a try_write.
  class Commits
    def initialize
      @lock = Mutex.new
      @changed = ConditionVariable.new
    end

    def settle(chunk_id, committed)
      @lock.synchronize do
        @committed = committed if chunk_id == @chunk_id && @committed.nil?
        @changed.signal
      end
    end

    # Runs the block, and raises unless the chunk is committed in time.
    def await(chunk_id, timeout)
      @lock.synchronize do
        @chunk_id = chunk_id
        @committed = nil
      end
      yield
      wait_until(Fluent::Clock.now + timeout)
      raise IOError, @committed.nil? ? "no commit_write within #{timeout} s" : 'rollback_write' unless @committed
    end

    private

    def wait_until(deadline)
      @lock.synchronize do
        while @committed.nil? && (left = deadline - Fluent::Clock.now).positive?
          @changed.wait(@lock, left)
        end
      end
    end
  end
end
