//! The filter's options, and their lowering to a [`Spec`].

use std::path::PathBuf;

use skidway_options::{Options, Reported, Words, choice, options, suggestion};
use skidway_plugin::{Build, Filter, FilterPlugin};

use crate::filter::{LuaFilter, OnFailure, Spec};
use crate::script::Script;
use crate::slips::Slips;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "lua",
    help: "Calls a Lua function for each record, to change, split or drop it.",
    options: &[LuaOptions::TABLE],
    build,
};

choice! {
    enum OnError { Reject = "reject", Pass = "pass" }
}

options! {
    struct LuaOptions {
        /// The file that holds the script. A relative path is looked for in the working folder, then beside the
        /// config.
        "script" => script: Option<PathBuf>,
        /// The script itself, in place of `script`.
        "code" => code: Option<String>,
        /// The global function to call for each record.
        "call" => call: String,
        /// Keys, with blanks between them, whose numbers are cut to integers, at any depth.
        "type_int_key" => int_keys: Vec<Words>,
        /// Keys, with blanks between them, whose tables are arrays even when empty, at any depth.
        "type_array_key" => array_keys: Vec<Words>,
        /// Whether the run goes on after an error in the script. If not, it ends with exit status 1.
        "protected_mode" => protected_mode: bool = "on",
        /// Passes the time as `{sec = ..., nsec = ...}`, since one number can't hold every nanosecond.
        "time_as_table" => time_as_table: bool = "off",
        /// Passes null as the global `flb_null` and not as `nil`, so that the script can see and write nulls.
        "enable_flb_null" => enable_flb_null: bool = "off",
        /// What becomes of a record that the script fails on: `reject` sets it aside as a dead letter, and `pass`
        /// sends it on unchanged.
        "on_error" => on_error: OnError = "reject",
        /// Keeps the script from running commands or native code. Turn it off for `os.execute`, `io.popen`, `ffi`,
        /// C modules, bytecode and most of `debug`.
        "sandbox" => sandbox: bool = "on",
        /// Lets several copies of the script work at once, each with its own globals, `cb_init` and `cb_exit`. For a
        /// script that remembers nothing from one record to the next. Records keep their order.
        "parallel" => parallel: bool = "off",
    }
}

fn build(build: &mut Build) -> Result<Box<dyn Filter>, Reported> {
    let options: LuaOptions = build.options()?;
    let (key, script) = script(build, &options)?;
    if options.sandbox {
        for (line, feature) in script.sandboxed_uses() {
            let name = &script.name;
            build.warn_at(key, format!("{name}:{line} uses {feature}, which works only with `sandbox: off`"));
        }
    }
    let has_function = check_call(build, &script, &options.call);
    let spec = Spec {
        script,
        function: options.call,
        int_keys: options.int_keys.iter().flat_map(Words::all).collect(),
        array_keys: options.array_keys.iter().flat_map(Words::all).collect(),
        time_as_table: options.time_as_table,
        null_as_marker: options.enable_flb_null,
        sandbox: options.sandbox,
        is_parallel: options.parallel,
        variables: build.environment.variables.clone(),
        slips: build.definitions::<Slips>().clone(),
        on_failure: OnFailure {
            pass: options.on_error == OnError::Pass,
            stop: (!options.protected_mode).then(|| build.environment.stop.clone()),
        },
    };
    let filter = LuaFilter::compile(spec, build.instance.log.clone()).map_err(|why| build.error_at(key, why))?;
    has_function?;
    Ok(Box::new(filter))
}

/// Finds a misspelt name without running the script, which a dry run must not.
fn check_call(build: &mut Build, script: &Script, function: &str) -> Result<(), Reported> {
    let Some(others) = script.functions_instead_of(function) else { return Ok(()) };
    let (name, hint) = (&script.name, suggestion(function, others));
    Err(build.error_at("call", format!("{name} defines no global function `{function}` to call{hint}")))
}

/// The script, and the key that gave it.
fn script(build: &mut Build, options: &LuaOptions) -> Result<(&'static str, Script), Reported> {
    match (&options.code, &options.script) {
        (Some(code), file) => {
            if file.is_some() {
                build.warn_at("script", "`script` is not read, because `code` is set too");
            }
            Ok(("code", Script::inline(code)))
        }
        (None, Some(path)) => {
            let script = Script::read(&build.environment.find_file(path));
            Ok(("script", script.map_err(|why| build.error_at("script", why))?))
        }
        (None, None) => Err(build.error_at("script", "the lua filter needs `script` or `code`")),
    }
}
