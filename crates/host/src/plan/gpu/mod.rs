//! Picks a GPU kernel for a canonical copy and works out its parameters.

mod cost;
mod direct;
mod setting;
mod table;
pub(crate) mod tile;
mod words;

use std::fmt;

use bytemuck::Pod;
use restride_layout::launch::{Family, KERNELS, Kernel};

pub(crate) use setting::{Crowd, Route, Setting};
pub(crate) use table::{Group, Table};
pub(crate) use words::Words;

use super::Canonical;
use crate::{Error, Result};
use cost::Cost;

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
    /// The setting that it was planned for.
    pub(crate) setting: Setting,
    tile: Option<Box<tile::Summary>>,
    cost: Cost,
}

impl Launch {
    /// Plans `copy` for first units in this setting.
    pub(crate) fn new(copy: &Canonical, setting: Setting) -> Result<Self> {
        let words = Words::new(copy, setting);
        let (shape, cost) = direct::choose(&words);
        tile::plan(&words, cost.total)
            .or_else(|| direct::plan(&words, shape, cost))
            .or_else(|| tile::plan(&words, f32::INFINITY))
            .ok_or(Error::TooLarge {
                bytes: copy.bytes(),
                rank: copy.axes.len(),
            })
    }

    /// Plans `words` by a given method, if that can do it.
    pub(crate) fn by(words: &Words, method: Method, witness: cost::Witness) -> Option<Self> {
        match method {
            Method::Direct(threads, slots) => {
                let shape = (threads, slots);
                direct::plan(words, shape, direct::cost(words, shape, witness))
            }
            Method::Tile(recipe) => tile::plan_by(words, recipe, witness),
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
        match &self.tile {
            None => writeln!(f, "straight from source to destination,")?,
            Some(tile) => writeln!(
                f,
                "through {} bytes of shared memory, {tile},",
                self.shared_bytes
            )?,
        }
        self.cost.fmt(f)
    }
}
