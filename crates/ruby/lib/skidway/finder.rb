# frozen_string_literal: true

module Skidway
  # Finds and loads the file of a plugin.
  class Finder
    PREFIXES = { 'input' => 'in', 'output' => 'out' }.freeze

    # `folders` hold files with Fluentd's names. In `own_folders`, a file may have any name and depth.
    def initialize(folders, own_folders)
      @folders = folders.map { |folder| File.expand_path(folder) }
      @own_folders = own_folders.map { |folder| File.expand_path(folder) }
      $LOAD_PATH.concat(@folders, @own_folders)
    end

    # Loads files until the block says that the plugin is registered.
    def load(kind, name, &found)
      found.call || searches(kind, name).any? { |search| search.call.any? { |path| require(path) && found.call } }
    end

    private

    def searches(kind, name)
      file = "#{PREFIXES.fetch(kind, kind)}_#{name}.rb"
      [
        -> { existing(@folders, file) },
        -> { own_files_with(/register_#{kind}[\s(]*["':]#{Regexp.escape(name)}\b/) },
        -> { existing($LOAD_PATH, "fluent/plugin/#{file}") },
        -> { from_gem("fluent/plugin/#{file}") },
        # The name may be computed.
        -> { own_files_with(/register_#{kind}[\s(]*[^\s("':]/) }
      ]
    end

    def existing(folders, file)
      folders.map { |folder| File.expand_path(file, folder) }.select { |path| File.file?(path) }
    end

    def own_files
      @own_folders.flat_map { |folder| Dir.glob('**/*.rb', base: folder).sort.map { |path| File.join(folder, path) } }
    end

    def own_files_with(pattern)
      own_files.select { |path| File.read(path).scrub.match?(pattern) }
    end

    # The gem isn't activated, as that would ask for the fluentd gem.
    def from_gem(file)
      return [] unless defined?(Gem)

      gem = Gem::Specification.select { |spec| existing(spec.full_require_paths, file).any? }.max_by(&:version)
      $LOAD_PATH.unshift(*gem.full_require_paths) if gem
      gem ? existing(gem.full_require_paths, file) : []
    end
  end
end
