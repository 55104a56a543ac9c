//! The `moving_heap` example, with stops and handshakes from all sides.

#[path = "../../../hotthread/examples/moving_heap/bank.rs"]
mod bank;
#[expect(clippy::module_inception, reason = "it has the name that the example gives it")]
#[path = "../../../hotthread/examples/moving_heap/heap.rs"]
mod heap;

use std::sync::Mutex;

use crate::round::Round;

pub(super) fn play(round: &mut Round) {
    let (bank, places) = bank::Bank::open(round.threads);
    let places = Mutex::new(places);
    round.run(|worker| {
        let place = places.lock().unwrap().pop().expect("each worker has one");
        let mut teller = bank.begin_shift(place);
        let runtime = hotthread::vm::Mutator::current().expect("it attached").runtime().clone();
        while worker.goes_on() {
            teller.serve(&mut worker.random);
            worker.dawdle();
            match worker.random.u32(..128) {
                0 => drop(runtime.stop_the_world_timeout(worker.moment())),
                1 => {
                    let other = &worker.team[worker.random.usize(..worker.team.len())];
                    let met = runtime.handshake(other, |member| member.thread().cloned());
                    assert!(met.ok().is_none_or(|met| met.as_ref() == Some(other)));
                }
                _ => {}
            }
        }
        0
    });
    bank.audit();
}
