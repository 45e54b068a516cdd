# frozen_string_literal: true

module Fluent
  module Plugin
    # Fills ${tag}, ${key}, ${chunk_id} and strftime's directives from a chunk.
    module Placeholders
      PLACEHOLDER = /\$\{([-.@$\w]+)(?:\[(-?\d+)\])?\}/.freeze

      def extract_placeholders(template, chunk)
        metadata = chunk.respond_to?(:metadata) ? chunk.metadata : chunk
        template = timekey_formatter(template).format(metadata.timekey) if metadata.timekey
        template.gsub(PLACEHOLDER) do |whole|
          name, index = Regexp.last_match.captures
          next dump_unique_id_hex(chunk.unique_id) if name == 'chunk_id'

          confined(placeholder_value(metadata, name, index) || whole)
        end
      end

      def placeholder_validate!(name, template)
        missing = template.scan(PLACEHOLDER).map(&:first) - ['chunk_id', *@buffer_config.chunk_keys]
        raise ConfigError, "'#{name}' has the placeholder #{missing.first}, which is no chunk key" if missing.any?
      end

      def get_placeholders_keys(template)
        template.scan(PLACEHOLDER).map(&:first).uniq.sort - %w[tag chunk_id]
      end

      def dump_unique_id_hex(id)
        UniqueId.hex(id)
      end

      private

      def timekey_formatter(template)
        return TimeFormatter.new(template, false) if @buffer_config.timekey_use_utc

        TimeFormatter.new(template, true, @buffer_config.timekey_zone)
      end

      def placeholder_value(metadata, name, index)
        return index ? metadata.tag.split('.')[index.to_i] : metadata.tag if name == 'tag' && metadata.tag

        metadata.variables[name.to_sym].to_s if metadata.variables&.key?(name.to_sym)
      end

      # A record must not choose a folder, a host or a header.
      def confined(text)
        text.scrub.gsub(%r{[/\\[:cntrl:]]}, '_').sub(/\A\.+\z/) { |dots| '_' * dots.size }
      end
    end
  end
end
