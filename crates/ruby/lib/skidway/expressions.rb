# frozen_string_literal: true

# The handler of a process that serves expressions.
module Skidway
  # Evaluates the Ruby in a config.
  class Expressions
    # The self of "#{...}".
    class ConfigScope
      def hostname
        Socket.gethostname
      end

      def worker_id
        ENV.fetch('SERVERENGINE_WORKER_ID', '0')
      end

      def use_nil
        throw :unset, ['nil']
      end

      def use_default
        throw :unset, ['default']
      end
    end

    VARIABLES = 'tag, time, record, tag_parts, tag_prefix, tag_suffix, hostname'

    def embedded(code)
      @config_scope ||= ConfigScope.new
      catch(:unset) { ['text', @config_scope.instance_eval(code, '(expression)').to_s] }
    end

    def compile(scope_name, prelude, sources)
      @plain_time = scope_name == 'transformer'
      @hostname = Socket.gethostname.freeze
      scope = Object.new
      scope.instance_eval(prelude, '(prepare_value)') if prelude
      @compiled = sources.map { |source| [source, compile_one(scope, source)] }
      []
    end

    def evaluate(tag, events)
      parts = tag.split('.')
      prefixes = parts.each_index.map { |index| parts[..index].join('.') }
      suffixes = parts.each_index.map { |index| parts[index..].join('.') }
      results = []
      Skidway.each_event(events) do |time, record|
        results << run([tag, @plain_time ? time.to_time : time, record, parts, prefixes, suffixes, @hostname], record)
      end
      [results]
    end

    private

    def compile_one(scope, source)
      code = "lambda do |#{VARIABLES}|\n#{source}\nend"
      scope.instance_eval(code, '(expression)', 0)
    rescue SyntaxError => e
      raise SyntaxError, "in `#{source.tr("\n", ' ')}`: #{e.message}"
    end

    def run(variables, record)
      values = @compiled.map do |source, code|
        code.call(*variables)
      rescue *Failure::KINDS => e
        return "`#{source}` failed: #{Failure.describe(e, record, source)}"
      end
      [values, record]
    end
  end

  self.handler = Expressions.new
end
