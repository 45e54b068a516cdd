//! The plugins of the `skidway` binary.

use skidway_fluent_bit::Registry;

/// Each crate with plugins has a line here for each of its lists.
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.inputs.extend(skidway_forward::INPUTS);
    registry.inputs.extend(skidway_inputs::INPUTS);
    registry.inputs.extend(skidway_sockets::INPUTS);
    registry.inputs.extend(skidway_tail::INPUTS);
    registry.inputs.extend(skidway_http::INPUTS);
    registry.filters.extend(skidway_filters::FILTERS);
    registry.filters.extend(skidway_lua::FILTERS);
    registry.filters.extend(skidway_multiline::FILTERS);
    registry.filters.extend(skidway_parsers::FILTERS);
    registry.processors.extend(skidway_filters::PROCESSORS);
    registry.processors.extend(skidway_sql::PROCESSORS);
    registry.outputs.extend(skidway_forward::OUTPUTS);
    registry.outputs.extend(skidway_outputs::OUTPUTS);
    registry.outputs.extend(skidway_http::OUTPUTS);
    registry.outputs.extend(skidway_pgsql::OUTPUTS);
    registry.outputs.extend(skidway_sockets::OUTPUTS);
    registry
}

/// The native plugins of Fluentd configs.
pub fn fluentd_registry() -> skidway_fluentd_base::Registry {
    skidway_fluentd_base::Registry {
        inputs: &[skidway_fluentd_formats::INPUTS, skidway_fluentd_io::INPUTS],
        filters: &[
            skidway_fluentd_formats::FILTERS,
            skidway_fluentd_filters::FILTERS,
            skidway_fluentd_transform::FILTERS,
        ],
        outputs: &[
            skidway_fluentd::OUTPUTS,
            skidway_fluentd_filters::OUTPUTS,
            skidway_fluentd_io::OUTPUTS,
            skidway_fluentd_transform::OUTPUTS,
        ],
        parsers: &[skidway_fluentd_formats::PARSERS],
        formatters: &[skidway_fluentd_formats::FORMATTERS],
    }
}
