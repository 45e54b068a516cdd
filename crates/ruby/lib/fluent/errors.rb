# frozen_string_literal: true

module Fluent
  # The version of Fluentd whose API this is.
  VERSION = '1.18.0'

  class ConfigError < StandardError; end
  class ConfigParseError < ConfigError; end
  class ObsoletedParameterError < ConfigError; end
  class NotFoundPluginError < ConfigError; end

  # Raised by an output for records that no retry will help.
  class UnrecoverableError < StandardError; end
end
