# Reads an expression and a record from each line, and prints what the expression gives and leaves of the record.
require 'date'
require 'ipaddr'
require 'json'
require 'time'

def dump(value)
  case value
  when nil, true, false, Integer then value.inspect
  when Float then value.nan? ? 'NaN' : "f#{[value].pack('G').unpack1('H*')}"
  when Array then "[#{value.map { |item| dump(item) }.join(',')}]"
  when Hash then "{#{value.map { |key, item| "#{dump(key.to_s)}:#{dump(item)}" }.join(',')}}"
  else "'#{value.to_s.b.gsub(/[^ -~]/n) { |byte| format('<%02x>', byte.ord) }}'"
  end
end

def run(_code, tag, time, record, tag_parts)
  eval(_code)
end

$stdin.binmode.readlines.each do |line|
  code, text = JSON.parse(line.force_encoding('UTF-8'))
  record = JSON.parse(text)
  puts dump([run(code, +'app.web', Time.at(1_709_287_200, 123_456_789, :nsec), record, %w[app web]), record])
rescue StandardError, SyntaxError => e
  puts e.class
end
