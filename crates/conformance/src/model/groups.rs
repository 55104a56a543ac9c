//! The tree of thread groups.

use super::{Case, Declined, Model, PRIORITIES, require};
use crate::call::{GroupId, Id, ThreadId};
use crate::observation::Outcome;

#[derive(Clone, Copy, Debug)]
pub(super) struct Group {
    parent: Option<GroupId>,
    max_priority: u8,
}

impl Group {
    /// `g0`, whose parent is the group of the program's main thread.
    pub(super) const ROOT: Self = Self { parent: None, max_priority: *PRIORITIES.end() };
}

impl Model {
    pub(super) fn add_group(&mut self, parent: GroupId) -> Outcome {
        self.groups.push(Group { parent: Some(parent), max_priority: self.max_priority(parent) });
        Outcome::Ok
    }

    pub(super) fn parent(&self, group: GroupId) -> Outcome {
        self.groups[group.0].parent.map_or_else(|| Outcome::value("main"), Outcome::value)
    }

    pub(super) fn encloses(&self, outer: GroupId, inner: GroupId) -> bool {
        std::iter::successors(Some(inner), |group| self.groups[group.0].parent).any(|g| g == outer)
    }

    /// The groups below `group`, at any depth.
    pub(super) fn subgroups(&self, group: GroupId) -> Vec<GroupId> {
        let all = (0..self.groups.len()).map(Id);
        all.filter(|&other| other != group && self.encloses(group, other)).collect()
    }

    /// The live threads in and below `group`.
    pub(super) fn members(&self, group: GroupId) -> Vec<ThreadId> {
        self.threads_where(|thread| thread.is_alive() && self.encloses(group, thread.group))
    }

    pub(super) fn max_priority(&self, group: GroupId) -> u8 {
        self.groups[group.0].max_priority
    }

    pub(super) fn set_max_priority(
        &mut self,
        group: GroupId,
        wanted: u8,
    ) -> Result<Outcome, Declined> {
        // Java would ignore the call, and hotthread's types rule it out.
        require(PRIORITIES.contains(&wanted))?;
        let ceiling = self.groups[group.0].parent.map(|parent| self.max_priority(parent));
        let max = wanted.min(ceiling.unwrap_or(wanted));
        self.note(Case::MaxPriorityCappedByParent, max < wanted);
        self.groups[group.0].max_priority = max;
        for subgroup in self.subgroups(group) {
            self.note(Case::MaxPriorityRaisedInSubgroup, self.max_priority(subgroup) < max);
            self.groups[subgroup.0].max_priority = max;
        }
        let maxima = self.groups.iter().map(|group| group.max_priority);
        Ok(Outcome::list(maxima.enumerate().map(|(index, max)| format!("g{index}:{max}"))))
    }

    pub(super) fn interrupt_group(&mut self, group: GroupId) -> Outcome {
        let members = self.members(group);
        self.note(Case::InterruptGroupOfSeveral, members.len() > 1);
        for member in members {
            self.interrupt(member);
        }
        Outcome::Ok
    }
}
