//! Plans a map, which is a copy that converts or has indices.

mod buffered;
mod direct;

pub(in crate::cpu) use buffered::Buffered;
pub(in crate::cpu) use direct::{Direct, Slice};

use super::Stores;
use crate::Result;
use crate::cpu::vector::Isa;
use crate::problem::Map;

/// How one thread does a map.
#[expect(clippy::large_enum_variant, reason = "the cache keeps it in a box")]
pub(in crate::cpu) enum MapSchedule {
    Direct(Direct),
    Buffered(Buffered),
}

impl MapSchedule {
    pub(in crate::cpu) fn new(map: &Map, isa: Isa, stores: Stores) -> Result<Self> {
        match map.indexed.filter(|it| buffered::pays(map, it)) {
            Some(indexed) => Buffered::new(map, indexed, isa, stores).map(Self::Buffered),
            None => Direct::new(map, isa, stores).map(Self::Direct),
        }
    }

    /// The scratch bytes that it needs.
    pub(in crate::cpu) fn room(&self) -> usize {
        match self {
            Self::Direct(direct) => direct.room,
            Self::Buffered(buffered) => buffered.room(),
        }
    }
}
