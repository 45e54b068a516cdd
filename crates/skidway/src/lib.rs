//! The plugins of the `skidway` binary.

use skidway_fluent_bit::Registry;

/// Each crate with plugins has a line here for each of its lists.
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.inputs.extend(skidway_forward::INPUTS);
    registry.inputs.extend(skidway_http::INPUTS);
    registry.inputs.extend(skidway_inputs::INPUTS);
    registry.inputs.extend(skidway_kafka::INPUTS);
    registry.inputs.extend(skidway_opentelemetry::INPUTS);
    registry.inputs.extend(skidway_prometheus::INPUTS);
    registry.inputs.extend(skidway_sockets::INPUTS);
    registry.inputs.extend(skidway_systemd::INPUTS);
    registry.inputs.extend(skidway_tail::INPUTS);
    registry.filters.extend(skidway_filters::FILTERS);
    registry.filters.extend(skidway_kubernetes::FILTERS);
    registry.filters.extend(skidway_lua::FILTERS);
    registry.filters.extend(skidway_multiline::FILTERS);
    registry.filters.extend(skidway_parsers::FILTERS);
    registry.filters.extend(skidway_prometheus::FILTERS);
    registry.processors.extend(skidway_filters::PROCESSORS);
    registry.processors.extend(skidway_prometheus::PROCESSORS);
    registry.processors.extend(skidway_sql::PROCESSORS);
    registry.outputs.extend(skidway_aws::OUTPUTS);
    registry.outputs.extend(skidway_datadog::OUTPUTS);
    registry.outputs.extend(skidway_elastic::OUTPUTS);
    registry.outputs.extend(skidway_forward::OUTPUTS);
    registry.outputs.extend(skidway_http_output::OUTPUTS);
    registry.outputs.extend(skidway_kafka::OUTPUTS);
    registry.outputs.extend(skidway_loki::OUTPUTS);
    registry.outputs.extend(skidway_opentelemetry::OUTPUTS);
    registry.outputs.extend(skidway_outputs::OUTPUTS);
    registry.outputs.extend(skidway_pgsql::OUTPUTS);
    registry.outputs.extend(skidway_prometheus::OUTPUTS);
    registry.outputs.extend(skidway_sockets::OUTPUTS);
    registry.outputs.extend(skidway_splunk::OUTPUTS);
    registry
}

/// The native plugins of Fluentd configs.
pub fn fluentd_registry() -> skidway_fluentd_base::Registry {
    skidway_fluentd_base::Registry {
        inputs: &[
            skidway_fluentd_formats::INPUTS,
            skidway_fluentd_io::INPUTS,
            skidway_kafka::FLUENTD_INPUTS,
            skidway_monitor::FLUENTD_INPUTS,
            skidway_prometheus::FLUENTD_INPUTS,
            skidway_systemd::FLUENTD_INPUTS,
        ],
        filters: &[
            skidway_fluentd_formats::FILTERS,
            skidway_fluentd_filters::FILTERS,
            skidway_fluentd_transform::FILTERS,
            skidway_kubernetes::FLUENTD_FILTERS,
            skidway_prometheus::FLUENTD_FILTERS,
            skidway_systemd::FLUENTD_FILTERS,
        ],
        outputs: &[
            skidway_fluentd::OUTPUTS,
            skidway_fluentd_filters::OUTPUTS,
            skidway_fluentd_io::OUTPUTS,
            skidway_fluentd_transform::OUTPUTS,
            skidway_aws::FLUENTD_OUTPUTS,
            skidway_datadog::FLUENTD_OUTPUTS,
            skidway_elastic::FLUENTD_OUTPUTS,
            skidway_kafka::FLUENTD_OUTPUTS,
            skidway_loki::FLUENTD_OUTPUTS,
            skidway_prometheus::FLUENTD_OUTPUTS,
            skidway_splunk::FLUENTD_OUTPUTS,
        ],
        parsers: &[skidway_fluentd_formats::PARSERS],
        formatters: &[skidway_fluentd_formats::FORMATTERS],
    }
}
