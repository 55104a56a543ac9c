//! The comparison itself can fail, and says why.

use anyhow::Result;
use hotthread_conformance::{Coverage, Library, Scenario, play};

const SCENARIO: &str = "\
seed 7
t0 spawn                   | t0 RUNNABLE 5 user g0 =ok | t1 RUNNABLE 5 user g0
t1 sleep long              | t1 TIMED_WAITING 5 user g0
t0 interrupt t1            | t0 RUNNABLE 5 user g0 =ok | t1 RUNNABLE 5 user g0 =interrupted
t1 finish                  | t1 TERMINATED 5 user
t0 finish                  | t0 TERMINATED 5 user
";

fn parse(text: &str) -> Result<Scenario> {
    Ok(Scenario::parse_all(text)?.remove(0))
}

#[test]
fn a_scenario_is_shown_as_it_was_written() -> Result<()> {
    assert_eq!(play(&mut Library::start()?, &parse(SCENARIO)?)?.to_string(), SCENARIO);
    Ok(())
}

#[test]
fn any_difference_fails_with_the_seed_and_the_steps() -> Result<()> {
    let truth = "RUNNABLE 5 user g0 =interrupted";
    for wrong in [
        "RUNNABLE 5 user g0 =timed-out",
        "RUNNABLE 5 user g0 flag =interrupted",
        "RUNNABLE 5 user g1 =interrupted",
        "RUNNABLE 5 daemon g0 =interrupted",
        "RUNNABLE 4 user g0 =interrupted",
    ] {
        let scenario = parse(&SCENARIO.replace(truth, wrong))?;
        let report = format!("{:#}", play(&mut Library::start()?, &scenario).unwrap_err());
        let difference = format!("t1 should be `{wrong}`, but is `{truth}`");
        for part in ["--seed 7", "step 3: `t0 interrupt t1`", "t1 sleep long", &difference] {
            assert!(report.contains(part), "`{part}` is missing from: {report}");
        }
    }
    Ok(())
}

#[test]
fn what_was_never_drawn_is_named() -> Result<()> {
    let mut coverage = Coverage::default();
    coverage.add(&parse(SCENARIO)?)?;
    let report = coverage.require_all().unwrap_err().to_string();
    for unmet in ["Call(Notify)", "Ending(Sleep, TimedOut)", "State(Blocked)", "BiasedWaitedOn"] {
        assert!(report.contains(unmet), "`{unmet}` is missing from: {report}");
    }
    assert!(!report.contains("Ending(Sleep, Interrupted)"), "{report}");
    Ok(())
}

#[test]
fn a_step_that_depends_on_who_enters_first_is_refused() -> Result<()> {
    let race =
        parse("seed 1\nt0 spawn\nt0 spawn\nt0 enter m0\nt1 enter m0\nt2 enter m0\nt0 exit m0")?;
    let report = Coverage::default().add(&race).unwrap_err().to_string();
    assert_eq!(report, "seed 1: `t0 exit m0` has no one outcome");
    Ok(())
}

#[test]
fn a_bad_line_is_reported_by_its_number() {
    let error = Scenario::parse_all("seed 1\n\nt0 wait t1 long").unwrap_err();
    assert_eq!(format!("{error:#}"), "line 3: cannot read `t1`: `t1` is not a name like `m0`");
}
