# frozen_string_literal: true

require 'stringio'

module Fluent
  module Plugin
    class Buffer
      class BufferError < StandardError; end
      class BufferOverflowError < BufferError; end

      Metadata = Struct.new(:timekey, :tag, :variables, :seq)

      # What `write` is given: the events of one set of chunk keys, or the text that `format` made of them.
      class Chunk
        include Enumerable

        attr_accessor :unique_id
        attr_reader :metadata, :size, :created_at
        alias length size
        alias modified_at created_at

        def initialize(metadata, size, events: nil, text: nil)
          @metadata = metadata
          @size = size
          @events = events
          @text = text
          @created_at = Time.now
        end

        def each(**, &block)
          return to_enum unless block

          (@events || Skidway::Unpacker.new.feed(@text)).each(&block)
        end
        alias msgpack_each each

        def read(**)
          (@text ||= @events.to_msgpack_stream).dup
        end
        alias to_msgpack_stream read

        def open(**)
          yield StringIO.new(read)
        end

        def write_to(io, **)
          io.write(read)
        end

        def bytesize
          (@text || read).bytesize
        end

        def empty?
          size.zero?
        end
      end
    end
  end
end
