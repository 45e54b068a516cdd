# frozen_string_literal: true

module Skidway
  # The handler of a process whose plugin is configured. An input needs no more than this.
  class Role
    ENDING = %i[stop before_shutdown shutdown after_shutdown close terminate].freeze

    def initialize(plugin)
      @plugin = plugin
    end

    # What Skidway must know to place the plugin.
    def traits
      ['plain']
    end

    def start
      @plugin.start
      @plugin.after_start
      []
    end

    def shutdown
      ENDING.each do |step|
        @plugin.public_send(step)
      rescue *Failure::KINDS => e
        $log.error("#{step} failed: #{Failure.describe(e)}")
      end
      $stdout.flush
      []
    end
  end

  # Serves a filter.
  class FilterRole < Role
    def initialize(plugin)
      super
      Skidway.credit.limited = true
      return if plugin.respond_to?(:filter) || plugin.respond_to?(:filter_with_time)
      return unless plugin.method(:filter_stream).owner == Fluent::Plugin::Filter

      raise Fluent::ConfigError, 'a filter must define filter, filter_with_time or filter_stream'
    end

    def filter(tag, flat)
      failures = {}
      Router.on_behalf_of_request do
        events = Router.flatten(@plugin.filter_stream(tag, GuardedStream.new(flat, failures)) || [])
        [failures.to_a, events]
      end
    end
  end

  # Serves a parser.
  class ParserRole < Role
    def traits
      [@plugin.respond_to?(:firstline?) ? 'multiline' : 'lines']
    end

    # For each text: its events, or why it has none. An event without a time has nil for its seconds.
    def parse(texts)
      [texts.map { |text| parse_one(text) }]
    end

    private

    def parse_one(text)
      flat = []
      @plugin.parse(text) do |time, record|
        next unless record

        event = Router.flatten([[time || 0, record]])
        flat.concat(time ? event : [nil, nil, record])
      end
      flat
    rescue *Failure::KINDS => e
      Failure.describe(e)
    end
  end

  # Serves a formatter.
  class FormatterRole < Role
    def format(tags, flat)
      failures = {}
      texts = []
      tags.each_with_index do |tag, position|
        GuardedStream.new(flat[position * 3, 3], failures, position).each do |time, record|
          texts << String.new(@plugin.format(tag, time, record).to_s)
        end
      end
      [failures.to_a, texts]
    end
  end
end
