//! Picks a GPU kernel for a canonical copy and works out its parameters.

mod direct;
pub(crate) mod tile;
mod words;

use std::fmt;

use bytemuck::Pod;
use restride_layout::launch::{Family, KERNELS, Kernel};

pub(crate) use words::{Phases, Words};

use super::Canonical;
use crate::{Error, Result};

/// One way to run a copy: what the planner chooses between.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The direct kernel, with so many threads to a block and words to a thread.
    Direct(u32, u32),
    /// The tile kernel.
    Tile(tile::Recipe),
}

/// A kernel launch, short of its two addresses.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Launch {
    /// An index into [`KERNELS`].
    pub(crate) kernel: usize,
    pub(crate) blocks: u32,
    pub(crate) threads: u32,
    pub(crate) shared_bytes: u32,
    pub(crate) params: Box<[u64]>,
    /// The alignment that it was planned for.
    pub(crate) phases: Phases,
    pub(crate) why: Why,
}

/// What a plan prints about its choice.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Why {
    Direct(&'static str),
    Tile(Box<tile::Summary>),
}

impl Launch {
    /// Plans `copy` for first units with these address phases.
    pub(crate) fn new(copy: &Canonical, phases: Phases) -> Result<Self> {
        let words = Words::new(copy, phases);
        let direct = |why| direct::plan(&words, direct::shape(&words), why);
        direct::reason(&words)
            .and_then(direct)
            .or_else(|| tile::plan(&words))
            .or_else(|| direct("no tile fits"))
            .ok_or(Error::TooLarge {
                bytes: copy.bytes(),
                rank: copy.axes.len(),
            })
    }

    /// Plans `words` by a given method, if that can do it.
    pub(crate) fn by(words: &Words, method: Method) -> Option<Self> {
        match method {
            Method::Direct(threads, slots) => {
                direct::plan(words, (threads, slots), "it was asked for")
            }
            Method::Tile(recipe) => tile::plan_by(words, recipe),
        }
    }

    pub(crate) fn kernel(&self) -> &'static Kernel {
        &KERNELS[self.kernel]
    }
}

fn find_kernel(family: Family, word: usize, store: usize) -> Option<usize> {
    KERNELS
        .iter()
        .position(|kernel| (kernel.family, kernel.word, kernel.store) == (family, word, store))
}

fn boxed(params: &impl Pod) -> Box<[u64]> {
    bytemuck::cast_slice(std::slice::from_ref(params)).into()
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernel = self.kernel();
        writeln!(
            f,
            "on the GPU with {}: {}-byte words, {}-byte stores, {} blocks of {} threads",
            kernel.name, kernel.word, kernel.store, self.blocks, self.threads
        )?;
        match &self.why {
            Why::Direct(why) => write!(f, "straight from source to destination, because {why}"),
            Why::Tile(summary) => write!(
                f,
                "through {} bytes of shared memory, {summary}",
                self.shared_bytes
            ),
        }
    }
}
