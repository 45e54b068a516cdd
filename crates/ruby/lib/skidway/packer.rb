# frozen_string_literal: true

module Skidway
  # A MessagePack extension value that has no class of its own.
  Extension = Struct.new(:type, :payload)

  # Writes MessagePack, with the methods of the msgpack gem's packer that plugins use.
  class Packer
    MAX_DEPTH = 512
    FIXED_EXTENSIONS = { 1 => 0xd4, 2 => 0xd5, 4 => 0xd6, 8 => 0xd7, 16 => 0xd8 }.freeze

    def initialize(io = nil)
      @io = io
      @out = String.new
    end

    def write(value, depth = 0)
      raise ArgumentError, "a value is nested more than #{MAX_DEPTH} levels deep" if depth > MAX_DEPTH

      case value
      when String then write_string(value)
      when Integer then write_integer(value)
      when Hash then write_map(value, depth + 1)
      when Array then write_array(value, depth + 1)
      else write_scalar(value)
      end
      self
    end
    alias pack write

    def write_array_header(size)
      tap { size < 16 ? @out << (0x90 | size) : write_wide_size(0xdc, size) }
    end

    def write_map_header(size)
      tap { size < 16 ? @out << (0x80 | size) : write_wide_size(0xde, size) }
    end

    def to_s
      @out.dup
    end
    alias to_str to_s

    def clear
      tap { @out = String.new }
    end

    def full_pack
      to_s.tap { clear }
    end

    def flush
      tap { @io&.write(full_pack) }
    end

    private

    def write_map(map, depth)
      write_map_header(map.size)
      map.each { |key, value| write(key, depth).write(value, depth) }
    end

    def write_array(items, depth)
      write_array_header(items.size)
      items.each { |item| write(item, depth) }
    end

    def write_scalar(value)
      case value
      when Float then [0xcb, value].pack('CG', buffer: @out)
      when nil then @out << 0xc0
      when true, false then @out << (value ? 0xc3 : 0xc2)
      when Fluent::EventTime then write_extension(Fluent::EventTime::TYPE, value.to_msgpack_ext)
      when Extension then write_extension(value.type, value.payload)
      else write_string(value.to_s)
      end
    end

    def write_string(text)
      size = text.bytesize
      if binary?(text)
        write_size(0xc4, size)
      else
        size < 32 ? @out << (0xa0 | size) : write_size(0xd9, size)
      end
      @out << (text.ascii_only? ? text : text.b)
    end

    def binary?(text)
      text.encoding == Encoding::BINARY
    end

    def write_integer(number)
      return @out << (number & 0xff) if number.between?(-32, 127)

      number.positive? ? write_unsigned(number) : write_signed(number)
    end

    def write_unsigned(number)
      case number.bit_length
      when ..32 then write_size(0xcc, number)
      when ..64 then [0xcf, number].pack('CQ>', buffer: @out)
      else write_scalar(number.to_f)
      end
    end

    def write_signed(number)
      case number.bit_length
      when ..7 then [0xd0, number].pack('Cc', buffer: @out)
      when ..15 then [0xd1, number].pack('Cs>', buffer: @out)
      when ..31 then [0xd2, number].pack('Cl>', buffer: @out)
      when ..63 then [0xd3, number].pack('Cq>', buffer: @out)
      else write_scalar(number.to_f)
      end
    end

    def write_extension(type, bytes)
      marker = FIXED_EXTENSIONS[bytes.bytesize]
      marker ? @out << marker : write_size(0xc7, bytes.bytesize)
      @out << (type & 0xff) << bytes.b
    end

    # The markers for sizes of 8, 16 and 32 bits follow each other.
    def write_size(marker, size)
      size < 0x100 ? @out << marker << size : write_wide_size(marker + 1, size)
    end

    def write_wide_size(marker, size)
      size < 0x10000 ? [marker, size].pack('Cn', buffer: @out) : [marker + 1, size].pack('CN', buffer: @out)
    end
  end
end
