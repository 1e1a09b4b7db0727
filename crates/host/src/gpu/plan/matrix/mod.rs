//! Plans for the matrix kernel.
//!
//! A [`Recipe`] splits the axes into positions and rows ([`Split`]) and gives a [`Shape`] of
//! tile, which [`demand`] prices. [`search`] looks for the cheapest.

mod demand;
mod search;

use restride_kernels::copy::Kernel;
pub use restride_kernels::copy::params::Stores;
use restride_kernels::copy::params::{
    CHUNK, Divisor, MatrixParams, POSITION_RANK, ROW_ENTRY, Walk,
};

pub(super) use search::choose;

use super::cost::Log;
use super::words::{L2_LINE, MOST_SHARED, SECTOR, power_dividing};
use super::{Launch, Summary, Words, boxed};
use crate::problem::{Axis, AxisList, DST, Run, SRC, Shifts};

/// The free choices that lead to a matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    /// How many of the destination's fastest axes make the positions.
    pub axes: usize,
    /// About the rows in a tile. It grows if rows are too short for the threads.
    pub height: usize,
    /// About the threads in a block.
    pub threads: usize,
    /// The cells that a thread loads at once.
    pub slots: usize,
    /// How often it does that.
    pub rounds: usize,
    /// How the cells are stored.
    pub stores: Stores,
    /// Whether seams between tiles move to sector boundaries.
    pub halo: bool,
    /// Whether neighbouring blocks take neighbouring rows, rather than positions.
    pub rows_first: bool,
}

/// A copy's axes as positions and rows.
struct Split<'a> {
    words: &'a Words,
    positions: &'a [Axis],
    /// In the source's order, with those that it repeats along first.
    rows: AxisList,
    /// The numbers of positions and of rows.
    counts: [usize; 2],
    /// Whether a row is one stretch of the destination.
    gapless: bool,
    /// What divides the destination address of every row.
    dst_align: usize,
    /// How many rows lie together in the source.
    together: usize,
}

impl<'a> Split<'a> {
    fn new(words: &'a Words, axes: usize) -> Option<Self> {
        let (positions, rows) = words
            .axes
            .split_at_checked(axes)
            .filter(|_| (1..=POSITION_RANK).contains(&axes))?;
        let mut rows = AxisList::from_slice(rows);
        // A long broadcast would crowd out the rows that share sectors.
        rows.sort_by_key(|axis| match axis.src() {
            0 if axis.extent > 8 => L2_LINE,
            stride => stride.unsigned_abs(),
        });
        let counts = [positions, &rows].map(|axes| axes.iter().map(|axis| axis.extent).product());
        let starts = rows.iter().fold(words.setting.phases[DST], |bits, axis| {
            bits | axis.dst() as usize
        });
        let mut run = Run::new(words.word, 2 * SECTOR);
        (positions
            .iter()
            .filter(|axis| axis.src().unsigned_abs() < SECTOR))
        .for_each(|axis| _ = run.join(axis.src().unsigned_abs(), axis.extent));
        let near = rows
            .iter()
            .take_while(|axis| run.join(axis.src().unsigned_abs(), axis.extent));
        counts
            .iter()
            .all(|&count| count < Divisor::LIMIT as usize)
            .then_some(())?;
        Some(Self {
            words,
            positions,
            counts,
            gapless: positions[0].dst() == words.word as isize
                && positions
                    .windows(2)
                    .all(|pair| pair[0].runs_into(&pair[1], DST)),
            dst_align: power_dividing(starts, L2_LINE),
            together: near.map(|axis| axis.extent).product(),
            rows,
        })
    }

    /// The most bytes between two of so many positions in a row, on either side.
    fn spread(&self, mut count: usize) -> usize {
        let mut spreads: Shifts = [0; 2];
        for axis in self.positions {
            let steps = (count - 1).min(axis.extent - 1);
            let strides = axis.strides.map(isize::abs);
            Axis { strides, ..*axis }.advance(steps as isize, &mut spreads);
            count = (count - 1).div_ceil(axis.extent) + 1;
        }
        spreads[DST].max(spreads[SRC]) as usize
    }
}

/// One tile, and how a block's threads share it.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    kernel: Kernel,
    stores: Stores,
    rows_first: bool,
    height: usize,
    lanes: usize,
    step: usize,
    reach: usize,
    cells: usize,
    /// Along the positions and along the rows.
    tiles: [usize; 2],
    /// The threads that store a row.
    width: usize,
}

impl Shape {
    /// `None` if the kernel cannot do the recipe.
    fn new(split: &Split, recipe: &Recipe) -> Option<Self> {
        let ([positions, rows], word) = (split.counts, split.words.word);
        let kernel = Kernel::matrix(word, recipe.slots as u32, recipe.stores)?;
        let (packing, sector) = (CHUNK as usize / word, SECTOR / word);
        match recipe.stores {
            Stores::Cells if !split.gapless || split.dst_align < CHUNK as usize => return None,
            Stores::Chunks if !split.gapless => return None,
            _ => {}
        }
        // A tile takes a few rows that lie together all at once, or evenly.
        let even = |height: usize| match split.together {
            together if together <= height + height / 2 => together * (height / together).max(1),
            together if together < 4 * height => together.div_ceil(together.div_ceil(height)),
            _ => height,
        };
        let mut height = even(recipe.height).min(rows).min(recipe.threads);
        let each = recipe.slots * recipe.rounds;
        let most = (recipe.threads / height * each * packing).max(sector);
        let halo = sector
            * usize::from(
                recipe.halo && recipe.stores == Stores::Chunks && split.dst_align < SECTOR,
            );
        let (across, step, reach) = match positions <= most + most / 4 {
            true => (1, positions, positions),
            false => {
                let most = Some((most - halo) / sector * sector).filter(|&most| most > 0)?;
                let even = (positions - halo).div_ceil((positions - halo).div_ceil(most));
                // Whole lines are worth a short last tile.
                let grain = if most.is_multiple_of(4 * sector) {
                    4 * sector
                } else {
                    sector
                };
                let step = even.next_multiple_of(grain);
                ((positions - halo).div_ceil(step), step, step + halo)
            }
        };
        let cells = reach.div_ceil(packing);
        let lanes = cells.div_ceil(each);
        while 2 * height * lanes <= recipe.threads && height < rows {
            height = (2 * height).min(rows);
        }
        let pieces = match recipe.stores {
            Stores::Words => reach,
            _ if halo > 0 && across > 1 => step / packing,
            _ => (reach * word + SECTOR.saturating_sub(split.dst_align)).div_ceil(SECTOR) * 2,
        };
        let shape = Self {
            kernel,
            stores: recipe.stores,
            rows_first: recipe.rows_first,
            height,
            lanes,
            step,
            reach,
            cells,
            tiles: [across, rows.div_ceil(height)],
            width: pieces.div_ceil(pieces.div_ceil(height * lanes)),
        };
        let fits = shape.threads() <= 1024 && shape.tables()[3] <= MOST_SHARED;
        (fits && shape.blocks() < Divisor::LIMIT as usize && split.spread(reach) < 1 << 31)
            .then_some(shape)
    }

    fn threads(&self) -> usize {
        self.height * self.lanes
    }

    fn blocks(&self) -> usize {
        self.tiles[0] * self.tiles[1]
    }

    /// Rows an odd number of chunks apart lie in different banks.
    fn pitch(&self) -> usize {
        (self.cells | 1) * CHUNK as usize
    }

    /// The shared offsets of the two tables of positions and of the cells, and their end.
    fn tables(&self) -> [usize; 4] {
        let entries = self.cells * (CHUNK / self.kernel.word.bytes()) as usize;
        let table = (4 * entries).next_multiple_of(CHUNK as usize);
        let src = self.height * ROW_ENTRY as usize;
        let cells = src + table * if self.stores == Stores::Words { 2 } else { 1 };
        [
            src,
            src + table,
            cells,
            cells + usize::from(self.stores != Stores::Cells) * self.height * self.pitch(),
        ]
    }
}

pub(super) fn plan_by(words: &Words, recipe: Recipe, log: Log) -> Option<Launch> {
    let split = Split::new(words, recipe.axes)?;
    let shape = Shape::new(&split, &recipe)?;
    let [src_table, dst_table, cells, shared_bytes] = shape.tables().map(|offset| offset as u32);
    let tiles = shape.tiles[usize::from(recipe.rows_first)] as u32;
    let params = MatrixParams {
        by_tiles: Divisor::new(tiles),
        tiles,
        rows_first: recipe.rows_first.into(),
        height: shape.height as u32,
        by_height: Divisor::new(shape.height as u32),
        lanes: shape.lanes as u32,
        step: shape.step as u32,
        reach: shape.reach as u32,
        src_table,
        dst_table,
        cells,
        pitch: shape.pitch() as u32,
        width: shape.width as u32,
        by_width: Divisor::new(shape.width as u32),
        depth: (shape.threads() / shape.width) as u32,
        far: (split.spread(split.counts[0]) >= 1 << 31).into(),
        one: 1,
        positions: Walk::new(split.positions.iter().map(Axis::term))?,
        rows: Walk::new(split.rows.iter().map(Axis::term))?,
    };
    Some(Launch {
        kernel: shape.kernel,
        blocks: shape.blocks() as u32,
        threads: shape.threads() as u32,
        shared_bytes,
        params: boxed(&params),
        setting: words.setting,
        summary: Summary::Matrix([shape.height, shape.reach], recipe.stores),
        cost: shape.cost(&split, &mut Vec::new(), log),
    })
}
