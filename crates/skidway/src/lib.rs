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
    registry.outputs.extend(skidway_sockets::OUTPUTS);
    registry
}
