//! Everything that one operation reads and writes.

use crate::gpu::order::Guard;
use crate::problem::{DST, DST_INDEX, SRC, SRC_INDEX};
use crate::view::{Raw, Side};
use crate::{Memory, View};

/// What an operation does, apart from its views.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rules {
    pub(super) converts: bool,
    /// If it rescales, the scale and the offset, wherever no view gives them.
    pub(super) factors: Option<[f64; 2]>,
    /// The axis of each side's indices.
    pub(super) axes: [usize; 2],
    pub(super) skips_negative: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    /// In the order of a map's operands. The destination and the source are always there.
    pub(crate) sides: [Option<Side<'a>>; 6],
    pub(super) rules: Rules,
}

impl<'a> Operands<'a> {
    /// The destination and the source.
    #[inline]
    pub(crate) fn ends(&self) -> [Side<'a>; 2] {
        [DST, SRC].map(|side| self.sides[side].expect("an operation has both sides"))
    }

    #[inline]
    pub(crate) fn memories(&self) -> [Memory; 2] {
        self.ends().map(|side| side.raw.memory)
    }

    /// Whether it runs on a GPU.
    #[cfg(feature = "cuda")]
    #[inline]
    pub(crate) fn needs_gpu(&self) -> bool {
        self.memories().iter().any(|memory| memory.needs_gpu())
    }

    /// The indexed axis, with the first side's indices that it has.
    #[inline]
    pub(super) fn indexed(&self) -> Option<(usize, Side<'a>)> {
        [DST, SRC]
            .into_iter()
            .find_map(|side| Some((self.rules.axes[side], self.sides[DST_INDEX + side]?)))
    }

    /// The operands from `first` on that it has, with their places.
    #[inline]
    pub(crate) fn from(&self, first: usize) -> impl Iterator<Item = (usize, Side<'a>)> + use<'a> {
        let sides = self.sides;
        (first..=SRC_INDEX).filter_map(move |at| Some((at, sides[at]?)))
    }

    pub(super) fn with(mut self, at: usize, side: Side<'a>) -> Self {
        self.sides[at] = Some(side);
        self
    }
}

impl<'a> Side<'a> {
    pub(super) fn view(self) -> View<'a> {
        View::new(self.raw.clone(), self.guard)
    }
}

/// Operands with layouts of their own.
#[derive(Clone)]
pub(crate) struct Owned<'a> {
    pub(super) sides: [Option<(Box<Raw>, Guard<'a>)>; 6],
    pub(super) rules: Rules,
}

impl<'a> Owned<'a> {
    /// Its two sides, if it is just `copy_from`.
    pub(crate) fn as_copy(&self) -> Option<[(&Raw, Guard<'a>); 2]> {
        let [Some(dst), Some(src), None, None, None, None] = &self.sides else {
            return None;
        };
        let is_plain =
            !self.rules.converts || (dst.0.dtype == src.0.dtype && self.rules.factors.is_none());
        is_plain.then(|| [dst, src].map(|side| (&*side.0, side.1)))
    }

    pub(crate) fn operands(&self) -> Operands<'_> {
        let sides = self.sides.each_ref().map(|side| {
            side.as_ref()
                .map(|(raw, guard)| Side { raw, guard: *guard })
        });
        Operands {
            sides,
            rules: self.rules,
        }
    }
}
