# frozen_string_literal: true

module Skidway
  # Reads MessagePack, with the methods of the msgpack gem's unpacker that plugins use.
  class Unpacker
    include Enumerable

    class Error < StandardError; end

    # For each marker: what it starts, and the width and format of the number after it.
    MARKERS = {
      0xc4 => [:binary, 1, 'C'], 0xc5 => [:binary, 2, 'n'], 0xc6 => [:binary, 4, 'N'],
      0xc7 => [:extension, 1, 'C'], 0xc8 => [:extension, 2, 'n'], 0xc9 => [:extension, 4, 'N'],
      0xca => [nil, 4, 'g'], 0xcb => [nil, 8, 'G'],
      0xcc => [nil, 1, 'C'], 0xcd => [nil, 2, 'n'], 0xce => [nil, 4, 'N'], 0xcf => [nil, 8, 'Q>'],
      0xd0 => [nil, 1, 'c'], 0xd1 => [nil, 2, 's>'], 0xd2 => [nil, 4, 'l>'], 0xd3 => [nil, 8, 'q>'],
      0xd9 => [:text, 1, 'C'], 0xda => [:text, 2, 'n'], 0xdb => [:text, 4, 'N'],
      0xdc => [:items, 2, 'n'], 0xdd => [:items, 4, 'N'], 0xde => [:pairs, 2, 'n'], 0xdf => [:pairs, 4, 'N']
    }.freeze
    CONSTANTS = { 0xc0 => nil, 0xc2 => false, 0xc3 => true }.freeze

    def initialize(io = nil)
      @bytes = io ? io.read.b : String.new
      @at = 0
    end

    def feed(bytes)
      @bytes = @bytes.byteslice(@at..) if @at.positive?
      @bytes << bytes.b
      @at = 0
      self
    end

    # Yields each value that is complete; the rest waits for the next feed.
    def each
      return to_enum unless block_given?

      while (found = read_if_complete)
        yield found.first
      end
    end

    def feed_each(bytes, &block)
      feed(bytes).each(&block)
    end

    def read
      marker = @bytes.getbyte(@at) or raise EOFError, 'the MessagePack ends too early'
      @at += 1
      return marker if marker < 0x80
      return pairs(marker - 0x80) if marker < 0x90
      return items(marker - 0x90) if marker < 0xa0
      return text(marker - 0xa0) if marker < 0xc0

      marker < 0xe0 ? read_after(marker) : marker - 0x100
    end
    alias unpack read

    private

    def read_if_complete
      start = @at
      [read] if @at < @bytes.bytesize
    rescue EOFError
      @at = start
      nil
    end

    def read_after(marker)
      return extension(1 << (marker - 0xd4)) if marker.between?(0xd4, 0xd8)

      kind, width, format = MARKERS[marker]
      return CONSTANTS.fetch(marker) { raise Error, 'invalid MessagePack' } unless width

      number = take(width).unpack1(format)
      kind ? send(kind, number) : number
    end

    def take(size)
      raise EOFError, 'the MessagePack ends too early' if @at + size > @bytes.bytesize

      @bytes.byteslice((@at += size) - size, size)
    end
    alias binary take

    # Bytes that are not UTF-8 stay binary, so that a Regexp can still match them.
    def text(size)
      text = take(size).force_encoding(Encoding::UTF_8)
      text.valid_encoding? ? text : text.force_encoding(Encoding::BINARY)
    end

    def items(count)
      count.times.map { read }
    end

    def pairs(count)
      map = {}
      count.times { map[read] = read }
      map
    end

    def extension(size)
      type = take(1).unpack1('c')
      type.zero? && size == 8 ? Fluent::EventTime.from_msgpack_ext(take(size)) : Extension.new(type, take(size))
    end
  end
end
