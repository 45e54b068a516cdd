# frozen_string_literal: true

module Fluent
  module PluginHelper
    # storage_create
    module Storage
      include Owner
      include Timer
      include Configurable

      config_section :storage, param_name: :storage_configs do
        config_argument :usage, :string, default: ''
        config_param :@type, :string, default: 'local'
      end

      def storage_create(**options)
        owned_plugin('storage', :storage, **options).tap { |storage| open_storage(storage) if started? }
      end

      def start
        super.tap { storages.each { |storage| open_storage(storage) } }
      end

      def close
        super.tap { storages.select(&:save_at_shutdown).each(&:save) }
      end

      private

      def storages
        owned_plugins.values.grep(Plugin::Storage)
      end

      def open_storage(storage)
        storage.load unless storage.is_a?(Plugin::LocalStorage)
        timer_execute(:autosave, storage.autosave_interval) { storage.save } if storage.autosave
      end
    end
  end
end
