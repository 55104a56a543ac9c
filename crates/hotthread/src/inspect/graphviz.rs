//! The wait-for graph, in Graphviz's DOT language.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Write};

use super::text::{Address, Escaped};
use super::{HeldLock, LockKind, Object, Snapshot, Wait, WaitKind};
use crate::ThreadId;

const RED: &str = ", color=red, penwidth=2";

impl Snapshot {
    /// The wait-for graph, for Graphviz's `dot`.
    ///
    /// Arrows lead from a thread to what it waits for, and from a lock to those who hold it.
    /// Deadlocks are red. Threads that neither hold nor wait for anything are left out.
    #[must_use]
    pub fn to_graphviz(&self) -> String {
        let mut graph = Graph { out: String::new(), objects: BTreeMap::new(), red: HashSet::new() };
        graph.write(self).expect("a string takes any text");
        graph.out
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Thread(ThreadId),
    Object(u64),
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Thread(id) => write!(f, "thread_{id}"),
            Self::Object(address) => write!(f, "object_{address:x}"),
        }
    }
}

fn target_of(wait: &Wait) -> Option<Node> {
    let object = wait.object.as_ref().map(|object| Node::Object(object.address));
    object.or(wait.blocker.map(Node::Thread))
}

struct Graph<'a> {
    out: String,
    objects: BTreeMap<u64, &'a Object>,
    /// The arrows of the deadlocks.
    red: HashSet<(Node, Node)>,
}

impl<'a> Graph<'a> {
    fn write(&mut self, snapshot: &'a Snapshot) -> fmt::Result {
        for link in snapshot.deadlocks.iter().flat_map(|deadlock| &deadlock.links) {
            let (waiter, blocker) = (Node::Thread(link.waiter.id), Node::Thread(link.blocker.id));
            let target = target_of(&link.wait).unwrap_or(blocker);
            self.red.extend([(waiter, target), (target, blocker)]);
        }
        self.out.push_str("digraph waits {\n  rankdir=LR;\n");
        let waits = snapshot.threads.iter().filter_map(|thread| thread.wait.as_ref());
        let targets: HashSet<_> = waits.filter_map(target_of).collect();
        for thread in &snapshot.threads {
            let Some(node) = thread.id.map(Node::Thread) else { continue };
            let wait = thread.wait.as_ref().filter(|wait| target_of(wait).is_some());
            if wait.is_some() || !thread.holds.is_empty() || targets.contains(&node) {
                self.node(node, &thread.name, thread.state, "shape=box")?;
                wait.iter().try_for_each(|wait| self.wait(node, wait))?;
                self.holds(node, &thread.holds)?;
            }
        }
        for owner in &snapshot.dead_owners {
            let node = Node::Thread(owner.thread.id);
            self.node(node, &owner.thread.name, "TERMINATED", "shape=box, style=dashed")?;
            self.holds(node, &owner.holds)?;
        }
        for (address, object) in std::mem::take(&mut self.objects) {
            self.node(Node::Object(address), object.class(), Address(address), "shape=ellipse")?;
        }
        self.out.write_str("}\n")
    }

    fn node(
        &mut self,
        node: Node,
        name: &str,
        note: impl fmt::Display,
        style: &str,
    ) -> fmt::Result {
        // In a label a backslash begins an escape, and an ampersand an HTML entity.
        let name = Escaped(name).to_string().replace('\\', r"\\").replace('&', "&amp;");
        writeln!(self.out, "  {node} [label=\"{name}\\n{note}\", {style}];")
    }

    fn wait(&mut self, waiter: Node, wait: &'a Wait) -> fmt::Result {
        self.objects.extend(wait.object.iter().map(|object| (object.address, object)));
        let attributes = match wait.kind {
            WaitKind::Join => "label=\"joins\"",
            kind if kind.is_for_lock() => "label=\"wants\"",
            _ => "label=\"waits on\", style=dashed",
        };
        target_of(wait).map_or(Ok(()), |target| self.arrow(waiter, target, attributes))
    }

    fn holds(&mut self, holder: Node, locks: &'a [HeldLock]) -> fmt::Result {
        for HeldLock { object, kind, .. } in locks {
            self.objects.entry(object.address).or_insert(object);
            let is_shared = *kind == LockKind::Shared;
            let attributes = if is_shared { "label=\"shared by\"" } else { "label=\"held by\"" };
            self.arrow(Node::Object(object.address), holder, attributes)?;
        }
        Ok(())
    }

    fn arrow(&mut self, from: Node, to: Node, attributes: &str) -> fmt::Result {
        let colour = if self.red.contains(&(from, to)) { RED } else { "" };
        writeln!(self.out, "  {from} -> {to} [{attributes}{colour}];")
    }
}
