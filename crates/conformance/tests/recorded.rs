//! hotthread against scenarios that were recorded from HotSpot. This needs no Java.

use anyhow::Result;
use hotthread_conformance::{Coverage, Library, Scenario, generate, play};

fn recorded() -> Result<Vec<Scenario>> {
    Scenario::parse_all(include_str!("hotspot.txt"))
}

#[test]
fn hotthread_shows_what_hotspot_did() -> Result<()> {
    let mut library = Library::start()?;
    for scenario in recorded()? {
        play(&mut library, &scenario)?;
    }
    library.require_every_lock_state().map(drop)
}

#[test]
fn the_recording_meets_every_call_outcome_and_case() -> Result<()> {
    let mut coverage = Coverage::default();
    recorded()?.iter().try_for_each(|scenario| coverage.add(scenario))?;
    coverage.require_all()
}

/// So a recorded failure can be replayed by its seed, and the model agrees with HotSpot.
#[test]
fn each_seed_still_draws_what_was_recorded() -> Result<()> {
    for scenario in recorded()? {
        let seed = scenario.seed();
        assert!(generate(seed) == scenario, "seed {seed}: run `cargo xtask conformance --record`");
    }
    Ok(())
}
