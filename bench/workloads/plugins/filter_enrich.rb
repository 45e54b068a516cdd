# frozen_string_literal: true

require 'fluent/plugin/filter'

# Drops debug records, and enriches the others from a lookup table.
class EnrichFilter < Fluent::Plugin::Filter
  Fluent::Plugin.register_filter('enrich', self)

  TEAMS = { 'checkout' => 'payments', 'search' => 'discovery', 'auth' => 'identity' }.freeze

  def filter(_tag, _time, record)
    return if record['level'] == 'debug'

    record['owner.team'] = TEAMS.fetch(record['service'], 'unknown')
    record['slow'] = record['duration_ms'] > 250
    record['user']['email'] = record['user']['email'].sub(/\A[^@]+/, '***')
    record
  end
end
