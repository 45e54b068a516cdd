//! `skidway test`: cases that give a config's input some lines or records, and say what its outputs must get.
//!
//! A test file is read (`suite`, `values`). Each case builds the pipeline anew and runs its filters and rules (`run`),
//! with no network (`offline`, `cluster`). What arrives is compared with what it expects (`compare`, `difference`).
//! `update` and `rewrite` put the results into the file, and `report` shows them.

pub mod cluster;
mod compare;
mod difference;
mod names;
mod offline;
pub mod report;
mod rewrite;
mod run;
mod suite;
mod update;
mod values;
#[allow(unsafe_code)]
mod variables;

use std::time::{Duration, Instant};

use skidway_options::{Diagnostics, Place};

pub use self::offline::go_offline;
pub use self::run::{Loader, listen_to_logs};
pub use self::suite::{Suite, is_test_file};
pub use self::update::updated_text;

const UNROUTED: &str = "no output takes this case's tag, so it is not filled in; add `dropped: true` if that is meant";

/// How one case went.
pub struct Verdict {
    pub name: String,
    pub place: Place,
    /// The differences; none if it passed.
    pub faults: Vec<String>,
    /// Likely mistakes in the config, which are worth a look even if it passed.
    pub notes: Vec<String>,
    /// What the pipeline wrote to its log.
    pub log: Vec<String>,
    pub duration: Duration,
    /// `None` if the case could not run.
    results: Option<run::Results>,
}

impl Verdict {
    pub fn has_passed(&self) -> bool {
        self.faults.is_empty()
    }

    /// `false` if it gave no results that could be written into it.
    pub fn has_run(&self) -> bool {
        self.results.is_some()
    }
}

/// `None` if the config or the test file has errors, which are then in the `diagnostics`.
/// `on_start` hears of each case by its place and name.
pub fn run(
    suite: &Suite,
    load: Loader<'_>,
    on_start: &dyn Fn(&Place, &str),
    diagnostics: &mut Diagnostics,
) -> Option<Vec<Verdict>> {
    let _overrides = variables::Overrides::new(&suite.variables);
    let (mut verdicts, mut is_sound) = (Vec::new(), true);
    for case in &suite.cases {
        on_start(&case.place, &case.name);
        let start = Instant::now();
        // The config's warnings are the same for every case.
        let mut repeated = Diagnostics::default();
        let is_first = verdicts.is_empty() && is_sound;
        let Some(stage) = run::Stage::new(case, load, if is_first { diagnostics } else { &mut repeated }) else {
            if !is_first {
                diagnostics.error(&case.place, format!("the config has errors in this case:\n{repeated}"));
            }
            return None;
        };
        let (slips, outcome) = (stage.slips(), stage.run(case, diagnostics));
        let Ok(outcome) = outcome else {
            is_sound = false;
            continue;
        };
        let outcome = outcome.and_then(|results| match !case.asserts() && results.is_unrouted() {
            true => Err(format!("{}: {UNROUTED}", case.place)),
            false => Ok(results),
        });
        let faults = outcome.as_ref().map_or_else(|why| vec![why.clone()], |results| compare::faults(case, results));
        let doubts = outcome.iter().flat_map(|results| compare::doubts(case, results));
        verdicts.push(Verdict {
            name: case.name.clone(),
            place: case.place.clone(),
            faults,
            notes: slips.found().into_iter().chain(doubts).collect(),
            log: run::take_log(),
            duration: start.elapsed(),
            results: outcome.ok(),
        });
    }
    is_sound.then_some(verdicts)
}
