# frozen_string_literal: true

module Fluent
  module Plugin
    # Values that a plugin keeps between runs.
    class Storage < Owned
      config_param :persistent, :bool, default: false
      config_param :autosave, :bool, default: true
      config_param :autosave_interval, :time, default: 10
      config_param :save_at_shutdown, :bool, default: true

      def load; end

      def save; end
    end

    # Keeps them in a JSON file, if it has a path.
    class LocalStorage < Storage
      Plugin.register_storage('local', self)
      config_param :path, :string, default: nil
      config_param(:mode, default: 0o644) { |text| text.to_i(8) }
      config_param(:dir_mode, default: 0o755) { |text| text.to_i(8) }
      config_param :pretty_print, :bool, default: false

      def configure(conf)
        super
        @lock = Monitor.new
        @path = file_for(conf.arg.to_s)
        raise ConfigError, 'a persistent <storage> needs a path, or @id and root_dir' if @persistent && !@path

        load
        self
      end

      def load
        @values = @path && File.size?(@path) ? JSON.parse(File.read(@path)) : {}
      rescue JSON::ParserError
        raise ConfigError, "the storage file #{@path} is not JSON"
      end

      def save
        return unless @path

        @lock.synchronize do
          FileUtils.mkdir_p(File.dirname(@path), mode: @dir_mode)
          text = @pretty_print ? JSON.pretty_generate(@values) : JSON.generate(@values)
          File.open("#{@path}.tmp", 'w', @mode) { |file| file.write(text) && file.fsync }
          File.rename("#{@path}.tmp", @path)
        end
      end

      def get(key)
        @values[key.to_s]
      end

      def fetch(key, default)
        @values.fetch(key.to_s, default)
      end

      def put(key, value)
        change { @values[key.to_s] = value }
      end

      def delete(key)
        change { @values.delete(key.to_s) }
      end

      def update(key)
        change { @values[key.to_s] = yield(get(key)) }
      end

      private

      def file_for(usage)
        return @path.end_with?('.json') || File.file?(@path) ? @path : File.join(@path, 'worker0/storage.json') if @path

        folder = owner&.plugin_root_dir
        folder && File.join(folder, usage.empty? ? 'storage.json' : "storage.#{usage}.json")
      end

      def change(&block)
        @lock.synchronize { block.call.tap { save if @persistent } }
      end
    end
  end
end
