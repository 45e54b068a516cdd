# frozen_string_literal: true

# Plugins count on the yajl and msgpack gems, which come with Fluentd. These stand in where they are not installed.
module Skidway
  class << self
    # JSON of any record: bytes that are not UTF-8 become U+FFFD.
    def to_json_text(value)
      JSON.generate(value, max_nesting: Packer::MAX_DEPTH)
    rescue JSON::GeneratorError, EncodingError
      JSON.generate(representable(value), max_nesting: Packer::MAX_DEPTH)
    end

    def stand_in_for(feature, name, stand_in)
      require feature
    rescue LoadError
      Object.const_set(name, stand_in)
      $LOADED_FEATURES << "#{feature}.rb"
      yield if block_given?
    end

    private

    def representable(value)
      case value
      when String then value.dup.force_encoding(Encoding::UTF_8).scrub
      when Float then value if value.finite?
      when Array then value.map { |item| representable(item) }
      when Hash then representable(value.to_a).to_h
      else value
      end
    end
  end

  # The common calls of yajl.
  module YajlStandIn
    ParseError = JSON::ParserError
    EncodeError = JSON::GeneratorError

    def self.dump(value, io = nil)
      text = Skidway.to_json_text(value)
      io.respond_to?(:write) ? io.write(text) : text
    end

    def self.load(source, options = {})
      JSON.parse(source.respond_to?(:read) ? source.read : source, symbolize_names: options[:symbolize_keys])
    end

    { Encoder: %i[encode dump], Parser: %i[parse load] }.each do |name, (call, target)|
      const_set(name, Class.new do
        define_method(:initialize) { |options = {}| @options = options }
        define_method(call) { |value, second = @options| YajlStandIn.public_send(target, value, second) }
        define_singleton_method(call) { |*arguments| YajlStandIn.public_send(target, *arguments) }
      end)
    end
  end

  # The common calls of msgpack.
  module MessagePackStandIn
    Packer = Skidway::Packer
    Unpacker = Skidway::Unpacker
    UnpackError = MalformedFormatError = Unpacker::Error

    # The method of the core classes.
    module Packable
      def to_msgpack(out = nil)
        return out.write(self) if out.is_a?(Packer)

        bytes = Packer.new.write(self).to_s
        out ? out << bytes : bytes
      end
    end

    class << self
      def pack(value)
        value.to_msgpack
      end
      alias dump pack

      def unpack(bytes)
        Unpacker.new.feed(bytes).read
      end
      alias load unpack
    end
  end

  stand_in_for('yajl', :Yajl, YajlStandIn)
  stand_in_for('msgpack', :MessagePack, MessagePackStandIn) do
    [NilClass, TrueClass, FalseClass, Numeric, String, Symbol, Array, Hash].each do |type|
      type.include(MessagePackStandIn::Packable)
    end
  end
end
