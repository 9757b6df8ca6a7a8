//! Blocks that are put aside until they are needed, in memory or in a file.

use serde::{Deserialize, Serialize};
use zonetop_layer::format::{Block, BlockHeader, BlockKind};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Stored {
    Filed(Place),
    /// It was too large for a block.
    Lost,
    #[serde(skip)]
    Held(Block),
}

/// Where a block lies among the files of a trace.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) file: u32,
    pub(crate) offset: u64,
}

/// Reads blocks back. It gives `None` for one that is damaged or gone.
pub(crate) trait Archive: Send + Sync {
    fn read(&self, place: Place) -> Option<Block>;
}

impl Stored {
    /// Packs a value into a block that readers of events skip.
    pub(crate) fn pack(value: &impl Serialize) -> Self {
        postcard::to_allocvec(value).map_or(Self::Lost, |bytes| Self::pack_bytes(&bytes))
    }

    pub(crate) fn pack_bytes(bytes: &[u8]) -> Self {
        let header = BlockHeader { kind: BlockKind::SUMMARY, ..BlockHeader::default() };
        Block::new(header, bytes).map_or(Self::Lost, Self::Held)
    }

    pub(crate) fn block(&self, archive: Option<&dyn Archive>) -> Option<Block> {
        match self {
            Self::Filed(place) => archive?.read(*place),
            Self::Held(block) => Some(block.clone()),
            Self::Lost => None,
        }
    }

    pub(crate) fn payload(&self, archive: Option<&dyn Archive>) -> Option<Vec<u8>> {
        self.block(archive)?.payload().ok()
    }

    pub(crate) fn held_bytes(&self) -> usize {
        match self {
            Self::Held(block) => block.bytes().len(),
            Self::Filed(_) | Self::Lost => 0,
        }
    }
}

/// [`Measures`](zonetop_layer::format::Measures) for serde, which the layer does not depend on.
#[derive(Serialize, Deserialize)]
#[serde(remote = "zonetop_layer::format::Measures")]
pub(super) struct SavedMeasures {
    zones: bool,
    heap: bool,
    cpu: bool,
}
