//! What importers find in a file.

use serde::{Deserialize, Serialize};

use super::word;
use crate::texts::Text;

/// The end of a span that the file leaves open.
pub const NEVER: i64 = i64::MAX;

/// See [`Timeline::track`](super::Timeline::track).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Track(pub(super) u32);

#[derive(Serialize, Deserialize)]
pub struct Item {
    #[serde(with = "word")]
    pub time_ns: i64,
    /// From [`Timeline::next_order`](super::Timeline::next_order).
    #[serde(with = "word")]
    pub order: u64,
    pub track: Track,
    pub what: What,
}

#[derive(Serialize, Deserialize)]
pub enum What {
    Span(Span),
    /// The size now of the track's zones of one name. Each `owner` has zones of its own,
    /// and a foreign one was filled before it was watched.
    Zone {
        name: Text,
        owner: u64,
        used: u64,
        reserved: u64,
        is_foreign: bool,
    },
    Count {
        name: Text,
        value: i64,
    },
    Heap {
        change: i64,
        rise: i64,
    },
    Expect {
        functions: u64,
        size: u64,
    },
    Panic,
    ThreadEnd,
    /// Ends a block of the track's process, which keeps what comes before it apart from what follows.
    Cut {
        resident_bytes: Option<u64>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Span {
    #[serde(with = "word")]
    pub end_ns: i64,
    /// The place in the file where the span's end stands.
    #[serde(with = "word")]
    pub end_order: u64,
    /// Only spans of one group nest in each other.
    pub group: u64,
    pub name: Text,
    pub function: Option<Text>,
    pub details: Option<Box<Details>>,
}

/// What few sources give.
#[derive(Default, Serialize, Deserialize)]
pub struct Details {
    pub size: Option<u64>,
    /// The function has been counted already.
    pub resumed: bool,
    /// Total, peak and high water.
    pub zones: Option<[u64; 3]>,
    pub exported: Option<Box<Exported>>,
}

/// What only our own exports give.
#[derive(Serialize, Deserialize)]
pub struct Exported {
    /// Total and peak.
    pub heap: Option<[u64; 2]>,
    /// Less that of the functions inside it.
    pub off_cpu_ns: Option<u64>,
    /// It carries on a span of this age, and is not counted.
    pub carried_ns: Option<u64>,
    /// The thread whose work it is, and the time that it shares with that thread's other work.
    pub beside: Option<(u64, u64)>,
    pub counters: Vec<(Text, i64)>,
    /// Its exit was never seen.
    pub cut_short: bool,
}

impl super::Timed for Item {
    fn place(&self) -> (i64, u64) {
        (self.time_ns, self.order)
    }
}

impl Item {
    pub fn end_ns(&self) -> i64 {
        if let What::Span(span) = &self.what { span.end_ns } else { self.time_ns }
    }

    pub fn end_order(&self) -> u64 {
        if let What::Span(span) = &self.what { span.end_order } else { self.order }
    }
}

impl Span {
    /// A span that has not ended.
    pub fn open(name: Text) -> Self {
        Self { end_ns: NEVER, end_order: u64::MAX, group: 0, name, function: None, details: None }
    }

    pub fn details(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }
}
