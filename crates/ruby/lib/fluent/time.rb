# frozen_string_literal: true

module Fluent
  # Zones given as an offset or by name.
  module Timezone
    OFFSET = /\A([+-])(\d\d):?(\d\d)?\z/.freeze
    LOCK = Mutex.new

    module_function

    def validate(zone)
      OFFSET.match?(zone) || zone == 'UTC' || File.file?(File.join(ENV.fetch('TZDIR', '/usr/share/zoneinfo'), zone))
    end

    def validate!(zone)
      raise ConfigError, "Unsupported timezone '#{zone}'" unless validate(zone)
    end

    # The seconds east of UTC at that time.
    def offset_at(zone, time)
      sign, hours, minutes = OFFSET.match(zone)&.captures
      return "#{sign}1".to_i * ((hours.to_i * 3600) + (minutes.to_i * 60)) if sign

      within(zone) { Time.at(time.to_i).utc_offset }
    end

    # Ruby's standard library reads the zone database only through TZ.
    def within(zone)
      LOCK.synchronize do
        usual = ENV.fetch('TZ', nil)
        ENV['TZ'] = zone
        yield
      ensure
        ENV['TZ'] = usual
      end
    end

    def formatter(zone = nil, format = nil)
      zone && TimeFormatter.new(format, true, zone).method(:format)
    end
  end

  # Makes text of a time.
  class TimeFormatter
    def initialize(format = nil, localtime = true, timezone = nil)
      Timezone.validate!(timezone) if timezone
      @format = format
      @localtime = localtime
      @timezone = timezone
    end

    def format(time)
      time = EventTime.cast(time).to_time
      time.utc unless @localtime
      time.localtime(Timezone.offset_at(@timezone, time)) if @timezone
      @format ? time.strftime(@format) : time.iso8601
    end
    alias call format
  end

  # Makes a time of text.
  class TimeParser
    class TimeParseError < StandardError; end

    def initialize(format = nil, localtime = true, timezone = nil)
      Timezone.validate!(timezone) if timezone
      @format = format unless format == '%iso8601'
      @zone = timezone || ('+00:00' unless localtime)
    end

    def parse(text)
      raise TimeParseError, "value must be a string: #{text}" unless text.is_a?(String)

      time = @format ? Time.strptime(text, @format) : Time.parse(text)
      shift = @zone && !absolute?(text) ? time.utc_offset - Timezone.offset_at(@zone, time) : 0
      EventTime.from_time(time + shift)
    rescue ArgumentError => e
      raise TimeParseError, "invalid time format: value = #{text}, error = #{e.message}"
    end
    alias call parse

    private

    def absolute?(text)
      parts = @format ? Date._strptime(text, @format) : Date._parse(text)
      parts.key?(:offset) || parts.key?(:seconds)
    end
  end

  # Makes a time of seconds since the epoch.
  class NumericTimeParser
    def initialize(type, *)
      @whole = type == :unixtime
    end

    def parse(value)
      seconds = value.to_s.to_r
      EventTime.cast(@whole ? seconds.to_i : seconds)
    end
    alias call parse
  end

  # The options that say how a time is written.
  module TimeMixin
    # Declares them, in a class or a section.
    def self.declare(target)
      target.config_param :time_format, :string, default: nil
      target.config_param :localtime, :bool, default: true
      target.config_param :utc, :bool, default: false
      target.config_param :timezone, :string, default: nil
    end

    # The arguments of a TimeParser or TimeFormatter.
    def self.arguments(settings)
      [settings.time_format, settings.localtime && !settings.utc, settings.timezone]
    end

    # Gives a plugin the options and time_parser_create.
    module Parser
      include Configurable
      TimeMixin.declare(self)

      def time_parser_create(type: @time_type, format: @time_format, timezone: @timezone, force_localtime: false)
        return NumericTimeParser.new(type) if %i[float unixtime].include?(type)

        TimeParser.new(format, force_localtime || (@localtime && !@utc), (timezone unless force_localtime))
      end
    end

    # Gives a plugin the options and time_formatter_create.
    module Formatter
      include Configurable
      TimeMixin.declare(self)

      def time_formatter_create(format: @time_format, timezone: @timezone, force_localtime: false)
        TimeFormatter.new(format, force_localtime || (@localtime && !@utc), (timezone unless force_localtime))
      end
    end
  end
end
