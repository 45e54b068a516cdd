# frozen_string_literal: true

require 'csv'
require 'fluent/plugin/input'

# Emits each row of a CSV file, once.
class OrdersInput < Fluent::Plugin::Input
  Fluent::Plugin.register_input('orders', self)
  helpers :thread

  config_param :path, :string
  config_param :tag, :string

  def start
    super
    thread_create(:orders) do
      CSV.foreach(@path, headers: true) do |row|
        record = row.to_h
        router.emit(@tag, Fluent::EventTime.parse(record.delete('time')), record)
      end
    end
  end
end
