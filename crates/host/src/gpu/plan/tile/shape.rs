//! Grows a tile's box: first along the source, then along the destination.

use restride_layout::Axes;

use super::Recipe;
use crate::gpu::plan::Words;
use crate::gpu::plan::words::{L2_LINE, SECTOR, SOURCE_GAP, power_dividing};
use crate::problem::{Axis, DST, Run};

/// The most positions before the `along` axis, which bounds the position table.
const MOST_INNER: usize = 1024;
/// The most axes that `along` can stand for.
const MOST_FOLDED: usize = 7;

/// An axis with the part of it that a tile covers.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) axis: Axis,
    pub(super) step: usize,
}

impl Span {
    pub(super) fn is_whole(&self) -> bool {
        self.step == self.axis.extent
    }

    pub(super) fn tiles(&self) -> usize {
        self.axis.extent.div_ceil(self.step)
    }
}

/// The most words that a tile reads and writes. Broadcast axes only write.
#[derive(Clone, Copy)]
struct Limits {
    read: usize,
    written: usize,
}

/// A box in which at most two axes are cut.
#[derive(Default)]
pub(super) struct Shape {
    /// In destination order. Those before `along` are whole.
    pub(super) spans: Axes<Span>,
    /// The spans that move in the source, fastest first.
    pub(super) by_source: Axes<u8>,
    /// The span that ends a destination row.
    pub(super) along: usize,
    /// How many of the copy's axes `along` stands for. They follow each other
    /// in the destination, so a row can end anywhere in them.
    pub(super) folded: usize,
    /// The other span that is cut, if any.
    pub(super) across: Option<usize>,
    /// Positions for each index of `along`.
    pub(super) inner: usize,
    /// Whether a destination row is one stretch of memory.
    pub(super) gapless: bool,
}

impl Shape {
    /// Makes this the box of `recipe`.
    pub(super) fn grow(&mut self, words: &Words, recipe: &Recipe) -> Option<()> {
        self.spans.clear();
        self.spans
            .extend(words.axes.iter().map(|&axis| Span { axis, step: 1 }));
        self.by_source.clear();
        self.by_source.extend(words.by_source.iter().copied());
        (self.across, self.inner) = (None, 1);
        self.gapless = words.axes[0].dst() == words.word as isize;
        if recipe.store > words.word && !self.gapless {
            return None;
        }
        let run = self.grow_source(words.word, recipe.src_run);
        let most = Limits {
            // Each source row takes a sector's worth of room at least.
            read: recipe.bytes * self.volume() / run.max(SECTOR),
            written: recipe.bytes / words.word,
        };
        self.grow_row(words.word, most, recipe);
        if self.spans[self.along].is_whole() {
            self.grow_rest(words.word, most);
        }
        Some(())
    }

    /// The words in a whole tile.
    pub(super) fn volume(&self) -> usize {
        self.spans.iter().map(|span| span.step).product()
    }

    /// Takes the fastest source axes until they make a run of `target` bytes,
    /// and returns that run.
    fn grow_source(&mut self, word: usize, target: usize) -> usize {
        let mut run = Run::new(word, SOURCE_GAP);
        for at in self.by_source.iter().map(|&at| usize::from(at)) {
            let span = &mut self.spans[at];
            let stride = span.axis.src().unsigned_abs();
            if run.bytes + word > target || !run.reaches(stride) {
                break;
            }
            let wanted = target.div_ceil(stride).max(2);
            span.step = if span.axis.extent <= wanted + wanted / 2 {
                span.axis.extent
            } else {
                cut(span.axis.extent, wanted + wanted / 8, stride)
            };
            run.join(stride, span.step);
            if !span.is_whole() {
                self.across = Some(at);
                break;
            }
        }
        run.bytes
    }

    /// How far span `at` can grow.
    fn room(&self, at: usize, most: Limits) -> usize {
        let span = self.spans[at];
        let mut room = most.written / (self.volume() / span.step);
        if span.axis.src() != 0 {
            let read = self.spans.iter().filter(|span| span.axis.src() != 0);
            room =
                room.min(most.read / (read.map(|span| span.step).product::<usize>() / span.step));
        }
        room.max(span.step)
    }

    /// Takes the fastest destination axes until the tile is full or a row must end.
    fn grow_row(&mut self, word: usize, most: Limits, recipe: &Recipe) {
        let (mut at, packed) = (0, recipe.store > word);
        loop {
            let (count, extent) = self.foldable(at, if recipe.folds { MOST_FOLDED } else { 1 });
            let room = self.room(at, most);
            let fits = extent <= room + room / 8;
            let last = self.spans[at + count - 1].axis;
            let next = self.spans.get(at + count).map(|span| span.axis);
            let joins = next.is_some_and(|next| last.runs_into(&next, DST));
            if self.across == Some(at) {
                self.across = None;
            }
            let goes_on = next.is_some() && (joins || !packed);
            if fits && goes_on && self.inner * extent <= MOST_INNER {
                self.spans[at..at + count]
                    .iter_mut()
                    .for_each(|span| span.step = span.axis.extent);
                self.inner *= extent;
                self.gapless &= joins;
                at += count;
                continue;
            }
            if count > 1 {
                self.spans.drain(at + 1..at + count);
                let (first, gone) = (at as u8, count as u8 - 1);
                self.by_source
                    .retain(|other| !(first + 1..=first + gone).contains(other));
                (self.by_source.iter_mut().filter(|other| **other > first))
                    .for_each(|other| *other -= gone);
            }
            self.across = self.across.map(|across| {
                if across > at {
                    across + 1 - count
                } else {
                    across
                }
            });
            self.spans[at].axis.extent = extent;
            self.spans[at].step = if fits {
                extent
            } else {
                cut(extent, room, self.inner * word)
            };
            (self.along, self.folded) = (at, count);
            return;
        }
    }

    /// How many axes from `at` on, of at `most`, can count as one, and their joint extent.
    fn foldable(&self, at: usize, most: usize) -> (usize, usize) {
        let free = |span: &Span| span.step == 1 && span.axis.src() != 0;
        let (mut count, mut extent) = (1, self.spans[at].axis.extent);
        for pair in self.spans[at..].windows(2).take(most - 1) {
            let joint = extent.saturating_mul(pair[1].axis.extent);
            if !(free(&pair[0]) && free(&pair[1]) && pair[0].axis.runs_into(&pair[1].axis, DST))
                || joint > 1 << 30
            {
                break;
            }
            (count, extent) = (count + 1, joint);
        }
        (count, extent)
    }

    /// Fills a tile whose rows are whole with more of them.
    fn grow_rest(&mut self, word: usize, most: Limits) {
        for at in self
            .across
            .take()
            .into_iter()
            .chain(self.along + 1..self.spans.len())
        {
            let room = self.room(at, most);
            let span = &mut self.spans[at];
            if span.axis.extent > room + room / 8 {
                span.step = cut(
                    span.axis.extent,
                    room,
                    span.axis.src().unsigned_abs().max(word),
                );
                self.across = (span.step > 1).then_some(at);
                return;
            }
            span.step = span.axis.extent;
        }
    }
}

/// A step of at most `room` that cuts `extent` evenly, and on cache lines or
/// sectors where that is cheap. One index is `bytes` long.
fn cut(extent: usize, room: usize, bytes: usize) -> usize {
    let mut granule = L2_LINE / power_dividing(bytes, L2_LINE);
    while granule > 1 && room % granule > room / 4 {
        granule /= 2;
    }
    let tiles = extent.div_ceil(room - room % granule);
    extent.div_ceil(tiles).next_multiple_of(granule).min(extent)
}
