# frozen_string_literal: true

module Skidway
  # Tells whether an output's exception is about its records or its destination.
  module Blame
    # Those that Fluentd doesn't retry either.
    HOPELESS = [Fluent::UnrecoverableError, TypeError, ArgumentError, NoMethodError, EncodingError].freeze
    PASSING = /\A(?:IOError|SystemCallError|SocketError|Net::|OpenSSL::)|Timeout|Connect|Unavailable|Retry|Recoverable/
              .freeze

    module_function

    def hopeless?(error)
      HOPELESS.any? { |kind| error.is_a?(kind) }
    end

    def passing?(error)
      return false if error.nil? || hopeless?(error)

      error.class.ancestors.any? { |kind| PASSING.match?(kind.name) } || passing?(error.cause)
    end
  end
end
