# frozen_string_literal: true

# The mixins of Fluentd 0.12.
module Fluent
  # Each edits a record through filter_record.
  module RecordFilterMixin
    def filter_record(_tag, _time, _record); end
  end

  # include_tag_key
  module SetTagKeyMixin
    include RecordFilterMixin
    include Configurable

    config_param :include_tag_key, :bool, default: false
    config_param :tag_key, :string, default: 'tag'

    def filter_record(tag, time, record)
      super
      record[@tag_key] = tag if @include_tag_key
    end
  end

  # include_time_key
  module SetTimeKeyMixin
    include RecordFilterMixin
    include Configurable

    config_param :include_time_key, :bool, default: false
    config_param :time_key, :string, default: 'time'
    TimeMixin.declare(self)
    config_set_default :localtime, false

    def filter_record(tag, time, record)
      super
      record[@time_key] = TimeFormatter.new(*TimeMixin.arguments(self)).format(time) if @include_time_key
    end
  end

  # Edits the tag in place.
  module HandleTagNameMixin
    include RecordFilterMixin
    include Configurable

    %i[remove_tag_prefix remove_tag_suffix add_tag_prefix add_tag_suffix].each do |name|
      config_param name, :string, default: nil
    end

    def filter_record(tag, time, record)
      core = tag.delete_prefix(@remove_tag_prefix.to_s).delete_suffix(@remove_tag_suffix.to_s)
      tag.replace("#{@add_tag_prefix}#{core}#{@add_tag_suffix}")
      super
    end
  end

  # Old plugins name these, and need nothing of them.
  %i[Mixin DetachProcessMixin DetachMultiProcessMixin].each { |name| const_set(name, Module.new) }
end
