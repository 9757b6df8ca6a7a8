//! The phase tree: one node for each path of names, over all threads and functions.

mod figures;
mod rows;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{NameId, Names};
pub use figures::Worst;
pub(super) use figures::{Figures, Tally};
pub use rows::{NameRow, PhaseRow};

/// Past this many paths, or names in one, a new path counts as its parent.
const MAX_NODES: usize = 400_000;
const MAX_DEPTH: u16 = 2048;
/// How far up from the previous phase its sibling is looked for.
const SIBLING_REACH: usize = 64;

/// A node of the phase tree. It stays the same as the profile grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PhaseId(pub u32);

impl PhaseId {
    /// The parent of the outermost phases.
    pub const ROOT: Self = Self(0);

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The paths alone; a [`Tally`] has their figures. A parent comes before its children.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<Node>", into = "Vec<Node>")]
pub(super) struct PhaseTree {
    nodes: Vec<Node>,
    children: HashMap<(PhaseId, NameId), PhaseId>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Node {
    name: NameId,
    parent: PhaseId,
    outermost: bool,
    #[serde(skip)]
    depth: u16,
    /// The sibling that it first ran after.
    after: Option<PhaseId>,
    /// What was entered next after this phase last time, as a key of `children` and its value.
    #[serde(skip)]
    follower: Option<((PhaseId, NameId), PhaseId)>,
}

impl Default for PhaseTree {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], children: HashMap::default() }
    }
}

impl PhaseTree {
    /// Like [`child`](Self::child). Phases mostly come in the same order for every function, so
    /// the one entered before says which this is, without hashing.
    #[inline(always)]
    pub(super) fn child_after(
        &mut self,
        previous: PhaseId,
        parent: PhaseId,
        name: NameId,
    ) -> Option<PhaseId> {
        match self.nodes.get(previous.index())?.follower {
            Some((key, child)) if key == (parent, name) => Some(child),
            _ => self.learn_follower(previous, parent, name),
        }
    }

    #[inline(never)]
    fn learn_follower(
        &mut self,
        previous: PhaseId,
        parent: PhaseId,
        name: NameId,
    ) -> Option<PhaseId> {
        let child = self.child(parent, name)?;
        self.nodes[previous.index()].follower = Some(((parent, name), child));
        Some(child)
    }

    #[inline]
    pub(super) fn child(&self, parent: PhaseId, name: NameId) -> Option<PhaseId> {
        self.children.get(&(parent, name)).copied()
    }

    /// `previous` is the phase that the thread entered last. Gives `None` if the tree is full.
    pub(super) fn add_child(
        &mut self,
        parent: PhaseId,
        name: NameId,
        outermost: bool,
        previous: PhaseId,
    ) -> Option<PhaseId> {
        let parent_of = |id: &PhaseId| self.nodes.get(id.index()).map(|node| node.parent);
        let after = std::iter::successors(Some(previous), parent_of)
            .take_while(|&id| id != parent && id != PhaseId::ROOT)
            .take(SIBLING_REACH)
            .find(|id| parent_of(id) == Some(parent));
        let depth = self.nodes.get(parent.index())?.depth + 1;
        let child =
            (self.len() < MAX_NODES && depth <= MAX_DEPTH).then_some(PhaseId(self.len() as u32))?;
        self.nodes.push(Node { name, parent, outermost, depth, after, follower: None });
        self.children.insert((parent, name), child);
        Some(child)
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn path<'names>(&self, phase: PhaseId, names: &'names Names) -> Vec<&'names str> {
        let mut path: Vec<_> = self.ancestry(phase).map(|name| &names[name]).collect();
        path.reverse();
        path
    }

    /// The name of `phase`, and then those of its ancestors.
    pub(super) fn ancestry(&self, phase: PhaseId) -> impl Iterator<Item = NameId> {
        let node = |id: PhaseId| self.nodes.get(id.index()).filter(|_| id != PhaseId::ROOT);
        std::iter::successors(node(phase), move |child| node(child.parent)).map(|node| node.name)
    }
}

impl From<PhaseTree> for Vec<Node> {
    fn from(tree: PhaseTree) -> Self {
        tree.nodes
    }
}

impl TryFrom<Vec<Node>> for PhaseTree {
    type Error = &'static str;

    fn try_from(nodes: Vec<Node>) -> Result<Self, Self::Error> {
        let mut tree = Self::default();
        for Node { name, parent, outermost, after, .. } in nodes.into_iter().skip(1) {
            tree.add_child(parent, name, outermost, after.unwrap_or_default())
                .ok_or("not a tree")?;
        }
        Ok(tree)
    }
}
