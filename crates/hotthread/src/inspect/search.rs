//! Finds the deadlocks in a graph of waits, in time that is linear in its size.

use std::time::Duration;

use super::DeadlockKind;
use super::survey::{Certainty, Seat, Survey};

/// A deadlock, by its threads' seats.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Knot {
    pub(super) kind: DeadlockKind,
    /// Each waiter, and its blocker.
    pub(super) links: Vec<(Seat, Seat)>,
    pub(super) behind: Vec<Seat>,
}

/// Surveys the threads, and finds the certain deadlocks. If one seems to be forming, it gives those
/// threads a moment to fall asleep, so that a deadlock is found as soon as its states show it.
pub(super) fn settle() -> (Survey, Vec<Knot>) {
    /// Each is twice as long as the last, and all take about 0.8 s.
    const PAUSES: u32 = 14;
    const FIRST_PAUSE: Duration = Duration::from_micros(50);

    let mut pauses = (0..PAUSES).map(|doublings| FIRST_PAUSE * (1 << doublings));
    loop {
        let survey = Survey::take();
        let find = |least| {
            let is_dead = |seat: Seat| survey.members[seat].has_ended();
            let blockers = |seat| {
                let is_stuck = survey.is_stuck(seat) >= least;
                survey.blockers(seat).take_while(move |_| is_stuck)
            };
            find_knots(survey.members.len(), is_dead, blockers)
        };
        let possible = find(Certainty::Maybe);
        let certain = if possible.is_empty() { Vec::new() } else { find(Certainty::Yes) };
        match pauses.next().filter(|_| certain != possible) {
            Some(pause) => std::thread::sleep(pause),
            None => return (survey, certain),
        }
    }
}

#[derive(Clone, Copy)]
enum Visit {
    Due,
    /// At this depth of the path.
    Open(usize),
    Done,
}

/// A depth-first search, with a path of its own as a chain of waits can be as long as there are
/// threads. A thread is put in one knot at most, so of cycles that overlap only the first is told.
fn find_knots<I: Iterator<Item = Seat>>(
    seats: usize,
    is_dead: impl Fn(Seat) -> bool,
    blockers: impl Fn(Seat) -> I,
) -> Vec<Knot> {
    let mut knots = Knots { all: Vec::new(), of: vec![None; seats] };
    let mut visits = vec![Visit::Due; seats];
    let mut path: Vec<(Seat, I)> = Vec::new();
    // The depths of the path whose threads are in a cycle already, in rising order.
    let mut tied = Vec::new();
    for root in 0..seats {
        if let Visit::Due = visits[root] {
            visits[root] = Visit::Open(0);
            path.push((root, blockers(root)));
        }
        while let Some((waiter, rest)) = path.last_mut() {
            let waiter = *waiter;
            match rest.next().map(|blocker| (blocker, visits[blocker])) {
                Some((blocker, Visit::Due)) => {
                    visits[blocker] = Visit::Open(path.len());
                    path.push((blocker, blockers(blocker)));
                }
                Some((_, Visit::Open(depth))) if tied.last().is_none_or(|&last| last < depth) => {
                    knots.add_cycle(path[depth..].iter().map(|(seat, _)| *seat).collect());
                    tied.extend(depth..path.len());
                }
                Some(_) => {}
                None => {
                    if let Some(owner) = blockers(waiter).find(|&blocker| is_dead(blocker)) {
                        knots.add_wait_for_dead(waiter, owner);
                    }
                    visits[waiter] = Visit::Done;
                    path.pop();
                    tied.pop_if(|last| *last == path.len());
                }
            }
        }
    }
    knots.gather_those_behind(blockers);
    knots.all
}

struct Knots {
    all: Vec<Knot>,
    /// For each seat, its place in `all`.
    of: Vec<Option<usize>>,
}

impl Knots {
    fn add_cycle(&mut self, mut cycle: Vec<Seat>) {
        let oldest = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap_or(0);
        cycle.rotate_left(oldest);
        cycle.iter().for_each(|&seat| self.of[seat] = Some(self.all.len()));
        let links = cycle.iter().copied().zip(cycle.iter().copied().cycle().skip(1)).collect();
        self.all.push(Knot { kind: DeadlockKind::Cycle, links, behind: Vec::new() });
    }

    fn add_wait_for_dead(&mut self, waiter: Seat, owner: Seat) {
        if self.of[waiter].is_some() {
            return;
        }
        let knot = *self.of[owner].get_or_insert_with(|| {
            let kind = DeadlockKind::DeadOwner;
            self.all.push(Knot { kind, links: Vec::new(), behind: Vec::new() });
            self.all.len() - 1
        });
        self.of[waiter] = Some(knot);
        self.all[knot].links.push((waiter, owner));
    }

    fn gather_those_behind<I: Iterator<Item = Seat>>(&mut self, blockers: impl Fn(Seat) -> I) {
        if self.all.is_empty() {
            return;
        }
        let mut waiters = vec![Vec::new(); self.of.len()];
        for waiter in 0..self.of.len() {
            blockers(waiter).for_each(|blocker| waiters[blocker].push(waiter));
        }
        let mut reached: Vec<_> =
            self.of.iter().enumerate().filter_map(|(seat, knot)| Some((seat, (*knot)?))).collect();
        while let Some((blocker, knot)) = reached.pop() {
            for &waiter in &waiters[blocker] {
                if self.of[waiter].is_none() {
                    self.of[waiter] = Some(knot);
                    self.all[knot].behind.push(waiter);
                    reached.push((waiter, knot));
                }
            }
        }
        self.all.iter_mut().for_each(|knot| knot.behind.sort_unstable());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knots_of(graph: &[Vec<Seat>], dead: Option<Seat>) -> Vec<Knot> {
        find_knots(graph.len(), |seat| Some(seat) == dead, |seat| graph[seat].iter().copied())
    }

    /// Lets threads finish for as long as one can.
    fn never_finishing(graph: &[Vec<Seat>], dead: Option<Seat>) -> Vec<Seat> {
        let mut left: Vec<_> = (0..graph.len()).collect();
        let is_free = |seat, left: &[Seat]| {
            Some(seat) != dead && graph[seat].iter().all(|blocker| !left.contains(blocker))
        };
        while let Some(at) = left.iter().position(|&seat| is_free(seat, &left)) {
            left.remove(at);
        }
        left.retain(|&seat| Some(seat) != dead);
        left
    }

    #[test]
    fn every_graph_of_four_threads_has_each_stuck_thread_told_once() {
        for edges in 0..1u32 << 16 {
            let row = |from: Seat| (0..4).filter(|to| edges >> (from * 4 + to) & 1 == 1).collect();
            let graph: Vec<Vec<Seat>> = (0..4).map(row).collect();
            let dead = graph[1].is_empty().then_some(1);
            let mut told = Vec::new();
            for knot in knots_of(&graph, dead) {
                for (at, &(waiter, blocker)) in knot.links.iter().enumerate() {
                    assert!(graph[waiter].contains(&blocker));
                    let next = knot.links[(at + 1) % knot.links.len()].0;
                    let is_cycle = knot.kind == DeadlockKind::Cycle;
                    assert_eq!(Some(blocker), if is_cycle { Some(next) } else { dead });
                    told.push(waiter);
                }
                told.extend(knot.behind);
            }
            told.sort_unstable();
            assert_eq!(told, never_finishing(&graph, dead), "{graph:?}");
        }
    }

    #[test]
    fn a_cycle_that_also_waits_for_another_is_told_apart() {
        let knots = knots_of(&[vec![2, 1], vec![0], vec![3], vec![2]], None);
        let links: Vec<_> = knots.iter().map(|knot| knot.links.clone()).collect();
        assert_eq!(links, [[(2, 3), (3, 2)], [(0, 1), (1, 0)]]);
    }

    #[test]
    fn a_very_long_cycle_needs_no_deep_stack() {
        let graph: Vec<_> = (0..200_000).map(|seat| vec![(seat + 1) % 200_000]).collect();
        assert_eq!(knots_of(&graph, None)[0].links.len(), graph.len());
    }
}
