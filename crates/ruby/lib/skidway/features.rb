# frozen_string_literal: true

# The files of Fluentd whose content is loaded already, so that a `require` of one succeeds and reads nothing.
{
  'fluent/' => %w[
    clock config configurable engine env error event event_router filter formatter input load log match mixin
    msgpack_factory output parser plugin plugin_helper plugin_id process time timezone unique_id version
  ],
  'fluent/config/' => %w[element error section types],
  'fluent/compat/' => %w[filter formatter input output parser],
  'fluent/plugin/' => %w[
    bare_output base buffer buffer/chunk filter formatter input output parser storage storage_local
  ],
  'fluent/plugin/parser_' => %w[apache apache2 apache_error csv json ltsv nginx none regexp syslog tsv],
  'fluent/plugin/formatter_' => %w[csv hash json ltsv msgpack out_file single_value stdout tsv],
  'fluent/plugin_helper/' => %w[
    child_process compat_parameters event_emitter extract formatter inject parser record_accessor server socket storage
    thread timer
  ]
}.each { |prefix, names| $LOADED_FEATURES.concat(names.map { |name| "#{prefix}#{name}.rb" }) }
