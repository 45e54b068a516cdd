# frozen_string_literal: true

require 'fluent/plugin/output'

# Prints a line for each order.
class ReceiptOutput < Fluent::Plugin::Output
  Fluent::Plugin.register_output('receipt', self)

  config_param :currency, :string

  def process(tag, events)
    events.each do |time, record|
      amount = Kernel.format('%.2f', record['cents'].to_i / 100r)
      puts "#{Time.at(time).utc.strftime('%T')} #{tag}: #{record['customer']} paid #{amount} #{@currency} " \
           "with #{record['card']}"
    end
  end
end
