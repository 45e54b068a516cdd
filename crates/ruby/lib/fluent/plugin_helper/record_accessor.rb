# frozen_string_literal: true

module Fluent
  module PluginHelper
    # record_accessor_create
    module RecordAccessor
      # A key, `$.a.b[0]` or `$['a']['b'][0]`.
      class Accessor
        STEP = /\G(?:\.([^.\[\]]+)|\[(-?\d+)\]|\['([^']*)'\]|\["([^"]*)"\])/.freeze

        attr_reader :keys

        def initialize(path)
          @keys = path.start_with?('$.', '$[') ? steps(path) : path
          *@parents, @last = @keys
        end

        def call(record)
          @parents.empty? ? record[@last] : record.dig(*@keys)
        end

        def delete(record)
          parent = parent_in(record)
          parent.is_a?(Array) ? (parent.delete_at(@last) if @last.is_a?(Integer)) : parent&.delete(@last)
        end

        def set(record, value)
          parent_in(record)&.[]=(@last, value)
        end

        private

        def parent_in(record)
          parent = @parents.reduce(record) { |value, key| value[key] if holds?(value, key) }
          parent if holds?(parent, @last)
        end

        def holds?(value, key)
          value.is_a?(Hash) || (value.is_a?(Array) && key.is_a?(Integer))
        end

        def steps(path)
          raise ConfigError, "invalid record accessor: #{path}" unless path[1..].gsub(STEP, '').empty?

          path[1..].scan(STEP).map { |name, index, *quoted| index&.to_i || name || quoted.compact.first }
        end
      end

      def record_accessor_create(path)
        Accessor.new(path)
      end
    end
  end
end
