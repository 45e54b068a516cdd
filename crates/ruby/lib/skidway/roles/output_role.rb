# frozen_string_literal: true

module Skidway
  # What a chunk's records have in common, as a plugin sees it.
  module ChunkKeys
    def self.metadata(tag, timekey, fields, record)
      value = ->(field) { Fluent::PluginHelper::RecordAccessor::Accessor.new(field).call(record) }
      variables = fields.to_h { |field| [field.to_sym, value.call(field)] } if fields.any?
      Fluent::Plugin::Buffer::Metadata.new(timekey, tag, variables, 0)
    end
  end

  # Serves an output.
  class OutputRole < Role
    FORMATTED = 'Fluentd left this record as formatted text, which an output without `format` cannot take'

    def initialize(plugin)
      super
      Skidway.credit.limited = true
    end

    def traits
      return [formats? ? 'formatting' : 'buffered', buffer_defaults, emitter?] if buffered?

      [emits? ? 'consumer' : 'plain']
    end

    def commits
      @commits ||= Commits.new
    end

    # For an output that emits what it takes, which runs among the filters.
    def filter(tag, flat)
      failures = {}
      Router.on_behalf_of_request { process(tag, GuardedStream.new(flat, failures)) }
      [failures.to_a, []]
    end

    # A run is a tag, its events, and their text if Fluentd has formatted them already. The reply has the records that
    # failed, and what to do with the whole.
    def deliver(id, keys, runs)
      @failures = {}
      return [[], 'refused', FORMATTED] if runs.any?(&:last) && !formats?

      Router.on_behalf_of_request { buffered? ? write(make_chunk(id, keys, runs)) : process_all(runs) }
      $stdout.flush
      [@failures.to_a]
    rescue *Failure::KINDS => e
      [[], Blame.hopeless?(e) ? 'refused' : 'retry', Failure.describe(e)]
    end

    private

    def buffered?
      @buffered = choose_buffering if @buffered.nil?
      @buffered
    end

    def formats?
      buffered? && @plugin.implement?(:custom_format)
    end

    def choose_buffering
      return false if @plugin.is_a?(Fluent::Plugin::BareOutput)

      writes = @plugin.implement?(:buffered) || @plugin.implement?(:delayed_commit)
      return writes && wants_buffer? if @plugin.implement?(:synchronous)

      writes or raise Fluent::ConfigError, 'an output must define process, emit, write or try_write'
    end

    def wants_buffer?
      @plugin.is_a?(Fluent::BufferedOutput) || @plugin.config.elements('buffer').any? ||
        @plugin.prefer_buffered_processing || false
    end

    def emitter?
      @plugin.is_a?(Fluent::PluginHelper::EventEmitter)
    end

    # Every output of Fluentd 0.12 has a router, so only its text tells.
    def emits?
      return true if emitter? || @plugin.is_a?(Fluent::Plugin::BareOutput)

      @plugin.is_a?(Fluent::Output) &&
        File.binread(@plugin.method(:emit).source_location.first).match?(/(?:router|Engine)\.emit(?!_error)/)
    end

    # The lines of <buffer>, as the plugin's class and its `configure` have left it.
    def buffer_defaults
      usual = Fluent::Plugin::Output.config_schema.sections[:buffer].defaults
      changed = @plugin.buffer_config.to_h.compact.reject { |name, value| usual[name] == value }
      changed.map { |name, value| name == :chunk_keys ? "@arg #{value.to_json}" : "#{name} #{value}" }.join("\n")
    end

    def streams(runs, &blame)
      first = 0
      runs.map { |tag, flat| [tag, GuardedStream.new(flat, @failures, first, &blame).tap { |it| first += it.size }] }
    end

    def process_all(runs)
      streams(runs) { |error| !Blame.passing?(error) }.each { |tag, events| process(tag, events) }
    end

    def process(tag, events)
      return @plugin.process(tag, events) if @plugin.respond_to?(:process)

      events.each { |time, record| @plugin.emit(tag, time.to_time, record) }
    end

    def write(chunk)
      return if chunk.empty?

      delayed = @plugin.implement?(:delayed_commit) && (!@plugin.implement?(:buffered) || @plugin.prefer_delayed_commit)
      return @plugin.write(chunk) unless delayed

      commits.await(chunk.unique_id, @plugin.delayed_commit_timeout) { @plugin.try_write(chunk) }
    end

    def make_chunk(id, keys, runs)
      metadata = ChunkKeys.metadata(*keys, runs.dig(0, 1, 2))
      chunk = formats? ? formatted_chunk(metadata, runs) : event_chunk(metadata, runs)
      chunk.unique_id = [id].pack('H*')
      key = @plugin.respond_to?(:chunk_key) ? @plugin.chunk_key(metadata) : metadata.tag
      chunk.tap { chunk.define_singleton_method(:key) { key } }
    end

    def event_chunk(metadata, runs)
      events = GuardedStream.new(runs.flat_map { |run| run[1] }, @failures) { |error| Blame.hopeless?(error) }
      Fluent::Plugin::Buffer::Chunk.new(metadata, events.size, events: events)
    end

    def formatted_chunk(metadata, runs)
      texts = []
      streams(runs).zip(runs) do |(tag, events), (_, _, text)|
        events.each { |time, record| texts << (text || format_one(tag, time, record))&.b }
      end
      Fluent::Plugin::Buffer::Chunk.new(metadata, texts.compact.size, text: texts.join.b)
    end

    def format_one(tag, time, record)
      @plugin.filter_record(tag = tag.dup, time, record) if @plugin.is_a?(Fluent::RecordFilterMixin)
      @plugin.format(tag, time, record)
    end
  end
end
