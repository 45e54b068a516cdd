//! Configs name files and hold Ruby, in more spellings than a filter on the input could know. So the kernel refuses.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, process};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};
use skidway_plugin::Log;

const TIME_ZONES: [&str; 2] = ["/usr/share/zoneinfo", "/etc/localtime"];

static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| env::temp_dir().join(format!("skidway-fuzz-{}", process::id())));

/// A path in the temporary folder of this run.
pub fn scratch(name: &str) -> PathBuf {
    SCRATCH.join(name)
}

/// From here on no program can be run, and no file opened but time zones, [`scratch`] and the fuzzer's own.
pub fn confine() {
    fs::create_dir_all(&*SCRATCH).expect("a temporary folder");
    Log::redirect("/dev/null".as_ref()).expect("a place for the log");
    restrict().expect("fuzzing needs Linux 6.2 or later, with Landlock");
}

fn restrict() -> Result<(), RulesetError> {
    let all = AccessFs::from_all(ABI::V3);
    let (use_only, read_only) = (all & !AccessFs::Execute, AccessFs::ReadFile | AccessFs::ReadDir);
    let fuzzers_own = env::args().skip(1).map(|word| PathBuf::from(word.trim_start_matches("-artifact_prefix=")));
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(all)?
        .create()?
        .add_rules(path_beneath_rules(fuzzers_own.chain([SCRATCH.clone()]), use_only))?
        .add_rules(path_beneath_rules(TIME_ZONES, read_only))?
        .restrict_self()
        .map(drop)
}
