# frozen_string_literal: true

# The Ruby side of Skidway. A process serves one plugin, or one list of expressions.
module Skidway
  class << self
    # The handler has a public method for each request, which returns the items of the reply.
    attr_accessor :handler
    attr_reader :channel, :credit

    def serve(socket)
      take_channel(socket)
      @credit = Credit.new
      # A service manager signals every process at once, but Skidway decides when this one ends.
      %w[TERM INT HUP].each { |signal| trap(signal) { nil } }
      while (request = channel.read)
        request.first == 'credit' ? credit.grant : credit.during_request { answer(*request) }
      end
    end

    # Yields the time and record of each event in the flat form of a frame.
    def each_event(events)
      at = 0
      while at < events.size
        yield Fluent::EventTime.new(events[at], events[at + 1]), events[at + 2]
        at += 3
      end
    end

    private

    # The channel arrives as standard input, and moves to where no plugin or subprocess meets it.
    def take_channel(socket)
      @channel = Channel.new(socket)
      $stdin.reopen(File::NULL)
      $stdout.sync = true
      Process.setproctitle('skidway: ruby')
    end

    def answer(name, *arguments)
      channel.write('ok', *handler.public_send(name, *arguments))
    rescue *Failure::KINDS => e
      channel.write('error', Failure.describe(e))
    end
  end
end
