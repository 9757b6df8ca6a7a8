//! Numbers the functions and phases of several runs alike, so that their rows can be matched.

use foldhash::HashMap;

use crate::text::{self, PATH_SEPARATOR};
use crate::texts::{Text, Texts};

/// A path of phase names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Path(u32);

/// What a cost belongs to: the whole run, a function, a phase, or a phase of one function.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Subject {
    pub function: Option<Text>,
    pub phase: Option<Path>,
}

/// The most telling first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Pair,
    Phase,
    Function,
    Run,
}

#[derive(Default)]
pub struct Catalog {
    pub texts: Texts,
    paths: Vec<(Option<Path>, Text)>,
    path_of: HashMap<(Option<Path>, Text), Path>,
}

impl Subject {
    pub const RUN: Self = Self { function: None, phase: None };

    pub fn kind(self) -> Kind {
        match (self.function, self.phase) {
            (Some(_), Some(_)) => Kind::Pair,
            (None, Some(_)) => Kind::Phase,
            (Some(_), None) => Kind::Function,
            (None, None) => Kind::Run,
        }
    }
}

impl Catalog {
    pub(super) fn path(&mut self, parent: Option<Path>, name: &str) -> Path {
        let step = (parent, self.texts.intern(name));
        *self.path_of.entry(step).or_insert_with(|| {
            self.paths.push(step);
            Path(self.paths.len() as u32 - 1)
        })
    }

    pub(super) fn all_paths(&self) -> impl Iterator<Item = Path> + use<> {
        (0..self.paths.len() as u32).map(Path)
    }

    /// A path, and then each that it lies in.
    pub(super) fn ancestors(&self, path: Option<Path>) -> impl Iterator<Item = Path> {
        std::iter::successors(path, |path| self.paths[path.0 as usize].0)
    }

    pub(super) fn last_name(&self, path: Path) -> Text {
        self.paths[path.0 as usize].1
    }

    /// The names of a path, outermost first.
    pub fn names(&self, path: Option<Path>) -> Vec<&str> {
        let mut names: Vec<_> =
            self.ancestors(path).map(|path| &self.texts[self.last_name(path)]).collect();
        names.reverse();
        names
    }

    pub fn function(&self, subject: Subject) -> Option<&str> {
        subject.function.map(|name| &self.texts[name])
    }

    /// Such as `main in compile > parse`.
    pub fn describe(&self, subject: Subject) -> String {
        let function = || text::function(self.function(subject));
        let phase = || self.names(subject.phase).join(PATH_SEPARATOR);
        match subject.kind() {
            Kind::Pair => format!("{} in {}", function(), phase()),
            Kind::Phase => phase(),
            Kind::Function => function(),
            Kind::Run => "the whole run".to_owned(),
        }
    }
}
