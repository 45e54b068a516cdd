# frozen_string_literal: true

require 'json'

module Skidway
  # The frames to and from Skidway: JSON where that alters nothing, else MessagePack.
  class Channel
    # A string that came as MessagePack's bin, and goes back as one.
    class Bytes < String; end

    # Keeps bin apart from text that isn't UTF-8.
    class FrameUnpacker < Unpacker
      private

      def binary(size)
        Bytes.new(super)
      end
    end

    # Ruby code makes binary strings without meaning to, so only Bytes are written as bin.
    class FramePacker < Packer
      private

      def binary?(text)
        text.is_a?(Bytes)
      end
    end

    JSON_OPTIONS = { max_nesting: Packer::MAX_DEPTH }.freeze

    def initialize(socket)
      @socket = socket
      @socket.sync = true
      @socket.close_on_exec = true
      @lock = Mutex.new
      @exact = false
    end

    # The next request, or nil if Skidway is gone.
    def read
      size, format = @socket.read(5)&.unpack('Na')
      payload = size && @socket.read(size)
      return unless payload && payload.bytesize == size

      # The answer to a frame that JSON couldn't hold may repeat its values.
      @exact = format == 'M'
      return FrameUnpacker.new.feed(payload).read if @exact

      JSON.parse(payload.force_encoding(Encoding::UTF_8), max_nesting: false)
    end

    # Blocks while Skidway is behind, and gives the number of bytes.
    def write(*message)
      json = generate(message) unless @exact
      payload = json || FramePacker.new.write(message).to_s
      frame = [payload.bytesize, json ? 'J' : 'M', payload].pack('Naa*')
      # A thread that is killed halfway would leave half a frame.
      @lock.synchronize { Thread.handle_interrupt(Object => :never) { @socket.write(frame) } }
    rescue Errno::EPIPE
      exit!(1)
    end

    private

    def generate(message)
      JSON.generate(message, JSON_OPTIONS)
    rescue JSON::JSONError, EncodingError
      nil
    end
  end
end
