# frozen_string_literal: true

module Fluent
  module Config
    # A section of the config as it is written: its keys, and the sections within it.
    class Element < Hash
      attr_accessor :name, :arg, :unused
      attr_writer :elements

      def initialize(name, arg, attributes, elements, unused = nil)
        super()
        @name = name
        @arg = arg
        @elements = elements
        update(attributes)
        @unused = unused || keys
      end

      def elements(*names, name: nil, arg: nil)
        names << name if name
        return @elements if names.empty?

        @elements.select { |element| names.include?(element.name) && (arg.nil? || element.arg == arg) }
      end

      def each_element(*names, &block)
        elements(*names).each(&block)
      end

      def add_element(name, arg = '')
        Element.new(name, arg, {}, []).tap { |element| @elements << element }
      end

      def +(other)
        Element.new(name, arg, other.merge(self), elements + other.elements)
      end

      def [](key)
        unused.delete(key)
        super
      end

      def key?(key)
        unused.delete(key)
        super
      end
      alias has_key? key?
    end
  end
end
