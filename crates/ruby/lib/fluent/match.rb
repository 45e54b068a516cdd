# frozen_string_literal: true

require 'strscan'

module Fluent
  # A tag pattern, as in <match>.
  class MatchPattern
    # Each wildcard with its meaning; the first that fits counts.
    WILDCARDS = {
      /\.\*\*(?=[.,}]|\z)/ => '(?:\..*)?', /\*\*\./ => '(?:.*\.)?', /\*\*/ => '.*', /\*/ => '[^.]*',
      /\{/ => '(?:', /,/ => '|', /\}/ => ')'
    }.freeze

    def self.create(pattern)
      new(pattern)
    end

    def initialize(pattern)
      @regexp = /\A(?:#{pattern[%r{\A/(.*)/\z}, 1] || translate(StringScanner.new(pattern))})\z/
    end

    def match(tag)
      @regexp.match?(tag)
    end

    private

    def translate(scanner)
      source = +''
      until scanner.eos?
        _, meaning = WILDCARDS.find { |wildcard, _| scanner.skip(wildcard) }
        source << (meaning || Regexp.escape(scanner.scan(/\\?./m)[-1]))
      end
      source
    end
  end

  GlobMatchPattern = MatchPattern

  # Matches what any of its patterns does.
  class OrMatchPattern
    def initialize(patterns)
      @patterns = patterns
    end

    def match(tag)
      @patterns.any? { |pattern| pattern.match(tag) }
    end
  end
end
