# frozen_string_literal: true

require 'rbconfig'

module Skidway
  # Puts an exception into words for the log and the dead letters.
  module Failure
    # All that a record can cause and a process survives.
    KINDS = [StandardError, ScriptError, SystemStackError].freeze
    MAX_MESSAGE = 500
    # How deep into a record a field is sought.
    LEVELS = 4
    NOT_THE_USERS = ['<', '-e', '(', RbConfig::CONFIG['rubylibdir']].freeze
    TWO_KEYS = /(?=(?:\[|dig\()\s*["']([^"']+)["']\s*(?:\]\s*\[|,)\s*["']([^"']+)["'])/.freeze

    module_function

    # `code` is what ran, if it is in no file.
    def describe(error, record = nil, code = nil)
      place = users_place(error)
      text = "#{error.class}: #{message(error)}"
      text += " at #{place.path}:#{place.lineno}" if place
      slip = record.is_a?(Hash) && (error.is_a?(NoMethodError) || error.is_a?(TypeError))
      [text, (json_hint(record, code || line_at(place)) if slip)].compact.join('; ')
    end

    def users_place(error)
      error.backtrace_locations&.find { |location| !location.path.to_s.start_with?(*NOT_THE_USERS) }
    end

    def message(error)
      text = error.respond_to?(:original_message) ? error.original_message : error.message
      text = text.to_s.dup.force_encoding(Encoding::UTF_8).scrub
      text = without_receiver(text, error) if error.is_a?(NameError)
      (error.is_a?(NameError) || error.is_a?(SyntaxError) ? text[/.*/] : text)[0, MAX_MESSAGE]
    end

    # Before 3.3, Ruby shows all of the object that lacks a method, and that may be a config with its secrets.
    def without_receiver(text, error)
      case error.receiver
      when nil, true, false, Module then text
      else text.sub(/ for .*/) { " for an instance of #{Kernel.instance_method(:class).bind_call(error.receiver)}" }
      end
    rescue ArgumentError # It has no receiver.
      text
    end

    def line_at(place)
      place && File.file?(place.path) ? File.readlines(place.path)[place.lineno - 1].to_s.scrub : ''
    end

    # Explains record['a']['b'] where 'a' holds JSON as text.
    def json_hint(record, code)
      outer, inner = code.scan(TWO_KEYS).find { |key, _| record[key].is_a?(String) && record[key].b.match?(/\A\s*\{/) }
      return unless outer

      parsed = path_to(inner, record, LEVELS)
      advice = parsed ? 'the parsed field is' : 'a `parser` filter with `reserve_data true` puts its field at'
      "record['#{outer}'] is still a string of JSON: #{advice} record#{parsed || "['#{inner}']"}"
    end

    def path_to(key, map, levels)
      return unless map.is_a?(Hash) && levels.positive?
      return "['#{key}']" if map.key?(key)

      map.each do |name, value|
        rest = path_to(key, value, levels - 1)
        return "['#{name.to_s.dup.force_encoding(Encoding::UTF_8).scrub}']#{rest}" if rest
      end
      nil
    end
  end
end
