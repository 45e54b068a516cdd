# frozen_string_literal: true

require 'fluent/plugin/filter'

# Hides all but the last digits of a card, and drops the orders that cost nothing.
class MaskCardFilter < Fluent::Plugin::Filter
  Fluent::Plugin.register_filter('mask_card', self)

  config_param :keep, :integer, default: 4

  def filter(_tag, _time, record)
    return if record['cents'].to_i.zero?

    record.merge('card' => record['card'][-@keep..].rjust(record['card'].size, '*'))
  end
end
